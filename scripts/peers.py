#!/usr/bin/env python3
"""Times PyTorch and CuPy on the cases of a `versus` run, and prints CSV for `cargo xtask figures`.

Each peer runs the expression that its users would write. Products are left out, since both
libraries call the cuBLAS that `versus` has timed already.
"""

import argparse
import csv
import functools
import re
import statistics
import sys
import time

GRAY = (9798, 19235, 3735)
TYPES = {"u8": "uint8", "f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}
BATCH = 5
MEASUREMENTS = 7
# The most distances that a search holds at a time.
DISTANCES = 1 << 30


class Torch:
    """PyTorch, eager or compiled."""

    def __init__(self, compiled):
        import torch

        self.library, self.compiled = torch, compiled
        self.event = lambda: torch.cuda.Event(enable_timing=True)
        self.elapsed = lambda start, end: start.elapsed_time(end)
        self.erf, self.softmax = torch.erf, torch.softmax
        torch.backends.cudnn.allow_tf32 = False

    def random(self, shape, dtype):
        if dtype == "uint8":
            return self.library.randint(256, shape, device="cuda", dtype=self.library.uint8)
        return self.cast(self.library.randn(shape, device="cuda"), dtype)

    def permutation(self, count):
        return self.library.randperm(count, device="cuda")

    def prepare(self, function):
        if not self.compiled:
            return function
        self.library.compiler.reset()
        return self.library.compile(function, dynamic=False)

    def cast(self, x, dtype):
        return x.to(getattr(self.library, dtype))

    def gelu(self, x):
        return self.library.nn.functional.gelu(x, approximate="tanh")

    def mean_and_std(self, x, axis):
        std, mean = self.library.std_mean(x, dim=axis, correction=0, keepdim=True)
        return mean, std

    def correlate(self, x, taps):
        return self.library.nn.functional.conv2d(x[None, None], taps[None, None], padding="same")

    def top(self, x, k, axis):
        return x.topk(k, axis)

    def nearest(self, queries, points, k):
        chunks = queries.split(DISTANCES // len(points))
        return [self.library.cdist(chunk, points).topk(k, largest=False) for chunk in chunks]

    def csr(self, offsets, indices, values, shape):
        return self.library.sparse_csr_tensor(offsets, indices, values, shape)

    def sparse_sum(self, matrix, axis):
        return matrix.sum(axis, keepdim=True)

    def to_device(self, x):
        return x.cuda()

    def to_host(self, x, out=None):
        return x.cpu() if out is None else out.copy_(x)


class CuPy:
    compiled = False
    # CuPy has neither.
    top = nearest = None

    def __init__(self):
        import cupy
        from cupyx.scipy import ndimage, sparse, special

        self.library, self.sparse = cupy, sparse
        self.event = cupy.cuda.Event
        self.elapsed = cupy.cuda.get_elapsed_time
        self.erf, self.softmax = special.erf, special.softmax
        self.correlate = ndimage.correlate
        self.permutation = cupy.random.permutation
        self.to_device = cupy.asarray

    def random(self, shape, dtype):
        if dtype == "uint8":
            return self.library.random.randint(256, size=shape, dtype="int32").astype(dtype)
        return self.library.random.standard_normal(shape, dtype="float32").astype(dtype)

    def prepare(self, function):
        return function

    def cast(self, x, dtype):
        return x.astype(dtype)

    def gelu(self, x):
        return 0.5 * x * (1 + self.library.tanh(0.7978845608 * (x + 0.044715 * x**3)))

    def mean_and_std(self, x, axis):
        return x.mean(axis, keepdims=True), x.std(axis, keepdims=True)

    def csr(self, offsets, indices, values, shape):
        return self.sparse.csr_matrix((values, indices, offsets), shape)

    def sparse_sum(self, matrix, axis):
        return matrix.sum(axis)

    def to_host(self, x, out=None):
        return x.get(out=out)


PEERS = {"torch": lambda: Torch(False), "torch-compiled": lambda: Torch(True), "cupy": CuPy}


def chain40(a, b, c):
    for _ in range(20):
        a = a * b + c
    return a


def dense_functions(peer, axis):
    """The operations whose arguments are all arrays of the case's shape."""
    library, last = peer.library, -1 if axis is None else axis

    def normalize(x):
        mean, std = peer.mean_and_std(x, axis)
        return (x - mean) / std

    return {
        "add": lambda a, b: a + b,
        "add-one": lambda x: x + 1,
        "stats": lambda x: peer.mean_and_std(x, axis),
        "normalize": normalize,
        "map-hypot": lambda a, b, c: library.sqrt(a * a + b * b) * c + 1,
        "map-chain40": chain40,
        "map-exp": lambda x: library.exp(x),
        "map-tanh": lambda x: library.tanh(x),
        "map-sin": lambda x: library.sin(x),
        "map-erf": lambda x: peer.erf(x),
        "map-gelu": lambda x: peer.gelu(x),
        "map-heat": lambda x: (x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]) * 0.25,
        "sum": lambda x: x.sum(axis),
        "argmax": lambda x: x.argmax(axis),
        "sum-squared-difference": lambda a, b: ((a - b) ** 2).sum(),
        "cumsum": lambda x: x.cumsum(last),
        "softmax": lambda x: peer.softmax(x, last),
        "sort": lambda x: library.sort(x, last),
        "argsort": lambda x: library.argsort(x, last),
    }


def random_csr(peer, rows, columns, length, dtype):
    """Each row has one entry in each of `length` bands of columns."""
    band, count = columns // length, lambda end: peer.to_device(peer.library.arange(end))
    within = peer.cast(peer.random((rows, length), "uint8"), "int32") % band
    indices = (peer.cast(count(length) * band, "int32") + within).reshape(-1)
    offsets = peer.cast(count(rows + 1) * length, "int32")
    return peer.csr(offsets, indices, peer.random((rows * length,), dtype), (rows, columns))


def make_call(peer, case):
    """The call that does `case` in `peer`, or None if there is no such call."""
    parts = re.fullmatch(r"(.+?)(?:-axis(\d+))?/(\w+)/([\dx]+)", case)
    if not parts or not hasattr(peer.library, TYPES.get(parts[3], "")):
        return None
    operation, dtype = parts[1], TYPES[parts[3]]
    axis = parts[2] and int(parts[2])
    shape = tuple(map(int, parts[4].split("x")))
    functions = dense_functions(peer, axis)

    def gray(image):
        r, g, b = (weight * peer.cast(image[..., i], "int32") for i, weight in enumerate(GRAY))
        return peer.cast((r + g + b + 16384) >> 15, "uint8")

    def array(shape=shape):
        return peer.random(shape, dtype)

    def call(function, *arguments):
        return functools.partial(peer.prepare(function), *arguments)

    if function := functions.get(operation):
        return call(function, *(array() for _ in range(function.__code__.co_argcount)))
    if operation == "map-ln1p":
        return call(lambda x: peer.library.log1p(x), abs(array()))
    if operation == "map-add-transposed":
        return call(lambda a, b: a + b.T, array(), array(shape[::-1]))
    if operation == "map-div-column":
        return call(lambda a, b: a / b, array(), array((shape[0], 1)))
    if operation == "gray" and dtype == "uint8":
        return call(gray, array(shape + (3,)))
    if (taps := re.fullmatch(r"filter(\d+)x(\d+)", operation)) and dtype == "float32":
        return call(peer.correlate, array(), array((int(taps[1]), int(taps[2]))))
    if operation == "select" and axis == 0:
        return call(lambda x, rows: x[rows], array(), peer.permutation(shape[0]))
    if operation == "normalize-host":
        x, out = (peer.to_host(array()) for _ in range(2))
        on_device = peer.prepare(functions["normalize"])
        return lambda: peer.to_host(on_device(peer.to_device(x)), out)

    # Compiling the rest would give the same library calls.
    if peer.compiled:
        return None
    if operation == "extract":
        return call(lambda x, mask: x[mask], array(), array() > 0)
    if operation == "histogram" and dtype == "uint8":
        return call(peer.library.bincount, array())
    if (k := re.fullmatch(r"top(\d+)", operation)) and peer.top:
        return call(peer.top, array(), int(k[1]), -1 if axis is None else axis)
    if (k := re.fullmatch(r"nearest(\d+)", operation)) and peer.nearest:
        queries, points, dimensions = shape
        return call(peer.nearest, array((queries, dimensions)), array((points, dimensions)), int(k[1]))
    if operation == "csr-sum":
        return call(peer.sparse_sum, random_csr(peer, *shape, dtype), axis)
    if operation == "csr-matmul":
        dense = array((shape[1], shape[3]) if shape[3] > 1 else shape[1:2])
        return call(lambda a, b: a @ b, random_csr(peer, *shape[:3], dtype), dense)
    return None


def milliseconds(peer, call, count):
    start, end = peer.event(), peer.event()
    start.record()
    for _ in range(count):
        call()
    end.record()
    end.synchronize()
    return peer.elapsed(start, end) / count


def median_milliseconds(peer, call):
    milliseconds(peer, call, 1)  # Compiles and allocates.
    once = milliseconds(peer, call, 1)
    if once > 200:
        return once
    count = BATCH if once < 5 else 1
    return statistics.median(milliseconds(peer, call, count) for _ in range(MEASUREMENTS))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versus", type=argparse.FileType(), help="the CSV that versus printed")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args()
    cases = [row["case"] for row in csv.DictReader(arguments.versus)]

    failed = False
    print("case,peer,ms")
    for name in arguments.peers:
        started = time.monotonic()
        try:
            peer = PEERS[name]()
        except ImportError as error:
            print(f"FAILED {name}: {error}", file=sys.stderr)
            failed = True
            continue
        for case in cases:
            try:
                if call := make_call(peer, case):
                    print(f"{case},{name},{median_milliseconds(peer, call):.5f}", flush=True)
            except Exception as error:  # One failing case does not stop the rest.
                print(f"FAILED {case} in {name}: {error}", file=sys.stderr)
                failed = True
        print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
