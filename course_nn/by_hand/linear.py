"""The linear layer, on lists: X is n × d_in, W is d_in × d_out, and b has d_out entries."""

from operator import mul

Vector = list[float]
Matrix = list[Vector]


def linear_layer_forward(X: Matrix, W: Matrix, b: Vector) -> Matrix:
    """Y = XW + b, with b added to every row."""
    _, d_out = _check_product(X, W)
    if len(b) != d_out:
        raise ValueError(f"b has {len(b)} entries, but W is {len(W)}×{d_out}, so it needs {d_out}.")
    return [[y + bias for y, bias in zip(row, b, strict=True)] for row in _product(X, W)]


def linear_layer_backward(X: Matrix, W: Matrix, dY: Matrix) -> tuple[Matrix, Matrix, Vector]:
    """Given dY = ∂L/∂Y: dX = dY Wᵀ, dW = Xᵀ dY, and db = dY summed over its rows."""
    n, d_out = _check_product(X, W)
    if (shape := _shape("dY", dY)) != (n, d_out):
        raise ValueError(f"dY is {shape[0]}×{shape[1]}, but Y is {n}×{d_out}.")
    db = [float(sum(column)) for column in _transpose(dY)]
    return _product(dY, _transpose(W)), _product(_transpose(X), dY), db


def _product(A: Matrix, B: Matrix) -> Matrix:
    columns = _transpose(B)
    return [[float(sum(map(mul, row, column))) for column in columns] for row in A]


def _transpose(A: Matrix) -> Matrix:
    return [list(column) for column in zip(*A, strict=True)]


def _check_product(X: Matrix, W: Matrix) -> tuple[int, int]:
    """The shape of XW."""
    (n, d_in), (rows, d_out) = _shape("X", X), _shape("W", W)
    if d_in != rows:
        raise ValueError(f"X is {n}×{d_in} and W is {rows}×{d_out}, but W needs {d_in} rows.")
    return n, d_out


def _shape(name: str, A: Matrix) -> tuple[int, int]:
    if len(A) == 0 or not all(hasattr(row, "__len__") for row in A) or len(A[0]) == 0:
        raise ValueError(f"{name} must be a list of rows, with at least one row and one column.")
    for index, row in enumerate(A):
        if len(row) != len(A[0]):
            raise ValueError(
                f"{name} is ragged: row 0 has {len(A[0])} entries, but row {index} has {len(row)}."
            )
    return len(A), len(A[0])
