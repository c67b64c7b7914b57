"""PyTorch models for the tests of `kerncheck tags`."""

import torch
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86


class Block(nn.Module):
    def __init__(self, before, after, stride):
        super().__init__()
        self.conv1 = nn.Conv2d(before, after, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(after, after, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(after), nn.BatchNorm2d(after)
        shrink = [nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)]
        self.downsample = nn.Sequential(*shrink * (stride > 1))

    def forward(self, x):
        y = self.bn1(self.conv1(x)).relu()
        return (self.bn2(self.conv2(y)) + self.downsample(x)).relu()


class ResNet(nn.Module):
    """With the default widths it is ResNet-18, under the names that its published weights have."""

    def __init__(self, widths=(64, 128, 256, 512), classes=1000):
        super().__init__()
        self.conv1, self.bn1 = (
            nn.Conv2d(3, widths[0], 7, 2, 3, bias=False),
            nn.BatchNorm2d(widths[0]),
        )
        self.stages = [f"layer{i + 1}" for i in range(len(widths))]
        for i, (name, width) in enumerate(zip(self.stages, widths, strict=True)):
            first = Block(widths[max(i - 1, 0)], width, 2 if i else 1)
            self.add_module(name, nn.Sequential(first, Block(width, width, 1)))
        self.fc = nn.Linear(widths[-1], classes)

    def forward(self, x):
        x = nn.functional.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, 2, 1)
        for name in self.stages:
            x = getattr(self, name)(x)
        return self.fc(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))


def images(seed, size=224):
    """Smooth random pictures, with the spread of normalised photographs."""
    random = torch.Generator().manual_seed(seed)
    octaves = (torch.randn(1, 3, n, n, generator=random) for n in (4, 8, 16, 32))
    return sum(nn.functional.interpolate(x, size, mode="bicubic") for x in octaves) / 2


def pt2e(model, size=224, float_module=None):
    quantizer = x86.X86InductorQuantizer()
    quantizer.set_global(x86.get_default_x86_inductor_quantization_config())
    if float_module:
        quantizer.set_module_name_qconfig(float_module, None)
    prepared = prepare_pt2e(
        torch.export.export(model.eval(), (images(0, size),)).module(), quantizer
    )
    with torch.no_grad():
        for seed in range(4):
            prepared(images(seed, size))
    return convert_pt2e(prepared)


def node_of(model, module):
    """The product that a module became."""
    return next(
        node
        for node in model.graph.nodes
        if node.name.startswith(("conv2d", "linear"))
        and [*node.meta["nn_module_stack"].values()][-1][0] == module
    )


def unquantize(model, module):
    """Gives a product of a PT2E model the float values of its weight."""
    product = node_of(model, module)
    reader = product.args[1]
    values = [getattr(model, x.target) if isinstance(x, torch.fx.Node) else x for x in reader.args]
    model.register_buffer("float_weight", reader.target(*values))
    with model.graph.inserting_before(product):
        product.update_arg(1, model.graph.get_attr("float_weight"))
    model.graph.eliminate_dead_code()
    model.recompile()


def rescale_input(model, module, factor):
    reader = node_of(model, module).args[0]
    for node in (reader.args[0], *reader.args[0].users):
        node.update_arg(1, node.args[1] * factor)
    model.recompile()
