import sys

from deltaprop.cli import main

sys.exit(main())
