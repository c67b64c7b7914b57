"""What runs inside a command's own Python under `kerncheck run`.

It needs nothing but the standard library and what the command itself imports, and it changes
nothing outside `run`."""


def adapt_pytorch() -> None:
    """PyTorch calls this as it is imported, through an entry point that only `run` provides."""
    import torch

    from . import control

    if not control.is_active():
        return
    if torch.version.cuda is None:
        control.explain_idleness(
            f"PyTorch {torch.__version__} was built without CUDA; install PyPI's own build, "
            "which needs no GPU here: pip install --force-reinstall torch"
        )
        return
    from . import pytorch_ops, triton_hooks

    pytorch_ops.install()
    triton_hooks.install()
    # Tensors here have Python objects. If autograd's own thread drops one while the interpreter
    # shuts down, the process aborts.
    torch.autograd.set_multithreading_enabled(False)
