"""Every spelling that might be an instruction. ptxas decides which are."""

from bench.hardware.form import Form
from bench.hardware.forms import asynchronous, collective, floating, hopper, integer, matrix, memory

# The executor's opcodes that have no form here, and why.
UNCHECKED = {
    opcode: reason
    for reason, opcodes in {
        "control flow, which gives no value": "bra brx call ret exit",
        "it ends the kernel with a fault": "trap brkpt",
        "it only orders or delays": "membar fence nanosleep griddepcontrol",
        "it only moves registers between warps": "setmaxnreg",
        "the ISA does not say which lane wins": "elect",
        "a hint to the caches": "prefetch prefetchu createpolicy",
    }.items()
    for opcode in opcodes.split()
}


def candidates() -> list[Form]:
    groups = (integer, floating, memory, collective, matrix, asynchronous, hopper)
    return [form for group in groups for form in group.forms()]
