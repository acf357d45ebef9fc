"""A small convolutional network and a small encoder, written as exporters write them."""

import numpy as np
from onnx_models import floats, make_model, whole

TOKENS, WIDTH = 6, 8


def images(rows):
    return {"x": floats(rows, 2, 6, 6)}


def cnn():
    body = """
        a = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)  b = Relu(a)  c = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b)
        d = Conv(c, w2)  e = Flatten(d)  y = Gemm(e, w3, b3)"""
    weights = {"w1": (4, 2, 3, 3), "b1": (4,), "w2": (3, 4, 2, 2), "w3": (12, 5), "b3": (5,)}
    return make_model(body, images(1), {name: floats(*shape) / 3 for name, shape in weights.items()})


def texts(rows):
    lengths = whole(rows, 1, low=1, high=TOKENS + 1)
    return {"ids": whole(rows, TOKENS, low=0, high=20), "mask": (np.arange(TOKENS) < lengths).astype(np.int64)}


def encoder():
    body = """
        x = Gather(table, ids)  size = Shape(ids)  split = Concat<axis = 0>(size, heads)
        q0 = MatMul(x, wq)  q1 = Reshape(q0, split)  q = Transpose<perm = [0, 2, 1, 3]>(q1)
        x1 = Reshape(x, split)  k = Transpose<perm = [0, 2, 3, 1]>(x1)  v = Transpose<perm = [0, 2, 1, 3]>(x1)
        m0 = Cast<to = 1>(mask)  m1 = Unsqueeze(m0, axes)  m2 = Sub(m1, one)  m = Mul(m2, large)
        s0 = MatMul(q, k)  s = Add(s0, m)  p = Softmax(s)  c0 = MatMul(p, v)  c1 = Transpose<perm = [0, 2, 1, 3]>(c0)
        joined = Shape(x)  c = Reshape(c1, joined)  r = Add(c, x)  y = LayerNormalization(r, scale)"""
    constants = {"table": floats(20, WIDTH), "wq": floats(WIDTH, WIDTH) / 4, "scale": floats(WIDTH)}
    return make_model(body, texts(1), constants | {"heads": [2, -1], "axes": [1, 2], "one": 1.0, "large": 1e4})
