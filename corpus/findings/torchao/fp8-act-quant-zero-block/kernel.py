"""Names a kernel that torchao defines inside a function, and only where it sees a GPU."""

from unittest import mock

from torchao.kernel import blockwise_quantization

with mock.patch("torch.utils._triton.has_triton", return_value=True):
    act_quant = blockwise_quantization._get_triton_impls().act_quant
