"""Times prediction by a 784-100-10 network on MNIST, beside ONNX Runtime and scikit-learn.

pip install -e ".[bench]"
python benchmarks/prediction.py
"""

import time
import timeit
import warnings
from functools import partial
from statistics import median

import machine
import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import deltaprop as dp

ROWS = (1, 10, 100, 1000, 10_000)
ROUNDS = 3


def onnx_runner(model, threads):
    arrays = dict(zip(("w1", "w2", "b1", "b2"), model.coefs_ + model.intercepts_, strict=True))
    nodes = [
        helper.make_node("Gemm", ["x", "w1", "b1"], ["z1"]),
        helper.make_node("Relu", ["z1"], ["a1"]),
        helper.make_node("Gemm", ["a1", "w2", "b2"], ["z2"]),
        helper.make_node("Softmax", ["z2"], ["y"]),
    ]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None])] for name in "xy"]
    graph = helper.make_graph(nodes, "mlp", *ends, [numpy_helper.from_array(a, n) for n, a in arrays.items()])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    content = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    session = onnxruntime.InferenceSession(content.SerializeToString(), options)
    return lambda x: session.run(None, {"x": x})[0]


def microseconds(predict, x, threads):
    calls = max(10, 5000 // len(x))
    time.sleep(0.2)  # lets the last side's threads stop spinning
    with threadpool_limits(threads):
        predict(x)
        return 1e6 * timeit.timeit(partial(predict, x), number=calls) / calls


def main():
    warnings.simplefilter("ignore")
    print(machine.describe("onnxruntime"))
    x, y, x_test, _ = dp.load_data("mnist", flat=True, scale=True)
    ours, theirs = (
        dp.MLPClassifier(max_iter=3, random_state=0).fit(x, y),
        MLPClassifier(max_iter=1).fit(x[:99], y[:99]),
    )
    net = dp.Network([784, 100, 10], "relu", "softmax")
    net.weights, net.biases = theirs.coefs_, theirs.intercepts_ = ours.coefs_, ours.intercepts_
    sides = {  # each with the thread settings to try
        "Network": [(net.forward, None)],
        "ONNX Runtime": [(onnx_runner(ours, threads), None) for threads in (1, 0)],
        "estimator": [(ours.predict_proba, None)],
        "scikit-learn": [(theirs.predict_proba, threads) for threads in (1, None)],
    }
    print(f"{'rows':>6}", *(f"{name:>13}" for name in sides), " (microseconds a call)")
    for rows in ROWS:
        batch, times = x_test[:rows], {setting: [] for settings in sides.values() for setting in settings}
        for _ in range(ROUNDS):
            for (predict, threads), found in times.items():
                np.testing.assert_allclose(predict(batch), net.forward(batch), atol=1e-5)
                found.append(microseconds(predict, batch, threads))
        best = [min(median(times[setting]) for setting in settings) for settings in sides.values()]
        ratios = f"{best[1] / best[0]:.1f}x ONNX Runtime, {best[3] / best[2]:.1f}x scikit-learn"
        print(f"{rows:6}", *(f"{each:13.1f}" for each in best), "", ratios, flush=True)


if __name__ == "__main__":
    main()
