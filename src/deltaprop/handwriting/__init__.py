"""This package reads handwriting. Follow it from the top down, in this order.

1. `reader.py` opens each picture, and chooses the classifier.
2. `page.py` finds the ink, and `layout.py` groups it into lines.
3. `lines.py` reads one line. `bands.py` cuts a grey band along it, `classifiers.py` slides a network along
   that band, and `peaks.py` finds the characters in the network's outputs.
4. `regrouping.py` joins or splits lines that read badly, and `clutter.py` drops those that aren't writing.
5. `reading.py` holds the result.

Most thresholds were found by experiment. `tools/reader/check.py` measures what a change to one does.
"""
