import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

TARGET = """
spec = "y = x @ w + y"
dims = { m = [1, 2], k = [1, 4] }
[tensors]
x = { dtype = "bf16", shape = ["m", "k"] }
w = { dtype = "f32", shape = ["k", 2] }
y = { dtype = "f32", shape = ["m", 2] }
"""


@pytest.fixture
def arrays(cli):
    cli.write("t.toml", TARGET)
    random = np.random.default_rng(0)
    x = random.normal(size=(5, 9)).astype(ml_dtypes.bfloat16)
    w, before = (random.normal(size=(n, 2)).astype("f4") for n in (9, 5))
    return {"x": x, "w": w, "y.in": before, "y": x.astype("f4") @ w + before}


def test_every_format_gives_the_same_result(cli, arrays):
    safetensors.numpy.save_file(arrays, cli.folder / "all.safetensors")
    np.savez_compressed(cli.folder / "all.npz", **arrays)
    arrays["w"] = np.asfortranarray(arrays["w"]).astype(">f4")
    for name, array in arrays.items():
        np.save(cli.folder / f"{name}.npy", array)
    first = cli(0, "judge", "t.toml", *(f"{name}={name}.npy" for name in arrays))
    assert first["dims_tried"] == {"m": [5, 5], "k": [9, 9]} and first["max_ulp"] > 0
    for files in (["all.npz"], ["all.safetensors"], [f"{name}=all.npz" for name in arrays]):
        assert cli(0, "judge", "t.toml", *files)["outputs"] == first["outputs"]


def test_one_wrong_element_is_found(cli, arrays):
    arrays["y"][3, 1] += 1e-4
    np.savez(cli.folder / "all.npz", **arrays)
    assert cli(1, "judge", "t.toml", "all.npz", says="y[3, 1]")["findings"][0]["meets"] == "fast"


def test_a_case_that_anything_would_pass_is_inconclusive(cli, arrays):
    arrays["w"][:] = np.inf
    np.savez(cli.folder / "all.npz", **arrays)
    cli(3, "judge", "t.toml", "all.npz")


def test_bad_input_is_named(cli, arrays):
    np.savez(cli.folder / "some.npz", **{name: arrays[name] for name in ("x", "y.in", "y")})
    np.save(cli.folder / "f8.npy", arrays["w"].astype("f8"))
    np.save(cli.folder / "short.npy", arrays["w"][1:])
    np.save(cli.folder / "objects.npy", np.array([{}]))
    cli.write("text.npy", "1 2 3")
    for more, cause in [
        ([], "the input w is missing"),
        (["w=f8.npy"], "has the dtype f64, but must have f32"),
        (["w=short.npy"], "has the shape [8, 2], but must have [9, 2]"),
        (["w=text.npy"], "cannot read text.npy"),
        (["w=objects.npy"], "cannot read objects.npy"),
        (["w=none.npy"], "No such file"),
        (["v=f8.npy"], "no tensor 'v'"),
        (["f8.npy"], "say which tensor"),
        (["x=some.npz"], "given twice"),
    ]:
        cli(2, "judge", "t.toml", "some.npz", *more, says=cause)


def test_a_near_miss_is_a_finding_that_gives_the_exact_value(cli):
    cli.write(
        "t.toml",
        """
        spec = "y = exp(x) - 1"
        tensors = { x = { dtype = "f32", shape = [1] }, y = { dtype = "f32", shape = [1] } }
        """,
    )
    x = np.array([-12], "f4")
    np.savez(cli.folder / "all.npz", x=x, y=np.expm1(x) + np.float32(2 * 2.0**-24))
    cli(1, "judge", "t.toml", "all.npz", says="exact  y[0] = -0.9999938558")
