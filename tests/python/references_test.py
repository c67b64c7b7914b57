"""Each traced graph must accept the function that it came from, as its framework runs it."""

import pytest
from references import REFERENCES

import kerncheck

# These break `standard` themselves, which is the point of keeping their composites whole.
LOSSY = ("softmax-naive", "layernorm-one-pass", "nn-standardize", "numpy-bf16")


@pytest.mark.parametrize(
    "name, arrays, function, shapes, dtypes", REFERENCES, ids=[r[0] for r in REFERENCES]
)
def test_a_reference_keeps_its_own_graph(name, arrays, function, shapes, dtypes):
    names = [f"x{i}" for i in range(len(shapes))]

    def check():
        return kerncheck.check(
            lambda *args: function(*(x.clone() if arrays == "torch" else x for x in args)),
            function,
            shapes=dict(zip(names, shapes, strict=True)),
            dtype=dtypes,
            tensors={
                n: {"range": (0, 2)}
                for n, d in zip(names, dtypes, strict=True)
                if d in ("i32", "i64")
            },
            arrays=arrays,
            contract="storage" if "f16" in "".join(dtypes) else "standard",
            tier="presubmit" if name.endswith(LOSSY) else "quick",
        )

    if name.endswith(LOSSY):
        with pytest.raises(kerncheck.CheckFailed, match="lossy-reference"):
            check()
    else:
        assert check().details["oracle"] == "traced"
