"""Asynchronous copies and mbarriers. Each thread has its own, so no answer depends on timing."""

from collections.abc import Iterator

from bench.hardware.form import Form, expand, vector
from bench.hardware.forms.memory import place, ways

CASES = 64
WORDS = vector("<bits", 4)
# The 32 bytes at %row, which are the first four inputs, are what a copy reads.
SOURCE = ".reg .b64 %t; .reg .b32 %n; .reg .pred %p;" + "mov.b64 %t, <b64;" * 4
FILL = f"{place('shared')} {SOURCE} st.shared.v4.b32 [%own], {{%lane, %lane, %lane, %lane}};"
READ = f"ld.shared.v4.b32 {vector('>b32', 4)}, [%own];"
AWAIT = "again: mbarrier.test_wait.parity.shared.b64 %p, [%own+32], 0; @!%p bra again;"


def _copies() -> Iterator[Form]:
    # With these two more inputs, each row still starts at a multiple of 16 bytes.
    for size in (4, 8, 16):
        limit = f"rem.u32 %n, <bits, {size + 1}; mov.pred %p, <pred;"
        for note, last in (("", ""), (" src-size", ", %n"), (" ignore-src", ", %p")):
            copy = f"{FILL} {limit} $op [%own], [%row], {size}{last};"
            name = f"cp.async.(ca|cg).shared.global(|.L2::128B) {size}{note}"
            wait = "cp.async.commit_group; cp.async.wait_group 0;"
            yield from expand(name, f"{copy} {wait} {READ}", CASES)
    copy = "cp.async.cg.shared.global [%own], [%row], 16;"
    yield from expand("cp.async.wait_all", f"{FILL} {copy} $op; {READ}", CASES)
    start = f"{FILL} mbarrier.init.shared.b64 [%own+32], 1;"
    for modifier, arrive in ((".noinc", ""), ("", "mbarrier.arrive.shared.b64 %t, [%own+32];")):
        text = f"{start} {copy} $op [%own+32]; {arrive} {AWAIT} {READ}"
        yield from expand(f"cp.async.mbarrier.arrive{modifier}.shared.b64", text, CASES)
    expect = "fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 %t, [%own+32], 16;"
    yield from expand(
        "cp.async.bulk.shared::(cta|cluster).global.mbarrier::complete_tx::bytes",
        f"{start} {expect} $op [%own], [%row+16], 16, [%own+32]; {AWAIT} {READ}",
        CASES,
    )
    yield from expand(
        "cp.async.bulk.global.shared::cta.bulk_group",
        f"{place('shared')} st.shared.v4.b32 [%own], {WORDS}; fence.proxy.async;"
        ".reg .b64 %t; mad.wide.u32 %t, %lane, 16, %scratch; $op [%t], [%own], 16;"
        "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
        f"ld.global.v4.b32 {vector('>b32', 4)}, [%t];",
        CASES,
    )


def _barriers() -> Iterator[Form]:
    for space, note, setup in ways("shared"):
        on = f"{space}.b64"
        start = f"{setup} .reg .b64 %s, %t; mbarrier.init{on} [%own], 3;"
        arrive = f"mbarrier.arrive{on} %t, [%own];"
        # The ISA wants each phase seen to end before the next arrival, so both parities are tested.
        done, odd = (f"mbarrier.test_wait.parity{on} >pred, [%own], {parity};" for parity in (0, 1))
        steps = f"{done} {odd} {arrive}" * 5 + done
        for pattern, text in (
            ("(arrive|arrive_drop)(|.release.cta)", "$op %s, [%own];"),
            ("(arrive|arrive_drop)(|.noComplete)", "$op %s, [%own], 2;"),
        ):
            name = f"mbarrier.{pattern}{on}{note}" + (" count" if "2" in text else "")
            yield from expand(name, f"{start} {text} {steps}", CASES)
        maybe = f"{start} mbarrier.arrive{on} %s, [%own]; {arrive} @<pred {arrive}"
        for waits, operand in (("", "%s"), (".parity", "0")):
            name = f"mbarrier.(test_wait|try_wait){waits}(|.acquire.cta){on}{note}"
            end = f"mbarrier.inval{on} [%own];"
            yield from expand(name, f"{maybe} $op >pred, [%own], {operand}; {end}", CASES)
        pending = f"{start} @<pred {arrive} mbarrier.arrive.noComplete{on} %s, [%own], 1;"
        yield from expand(f"mbarrier.pending_count.b64{note}", f"{pending} $op >b32, %s;", CASES)
        settle = (
            f"{arrive * 2} {done} @<pred mbarrier.complete_tx.relaxed.cta{on} [%own], 48; {done}"
        )
        for pattern, text in (
            ("expect_tx.relaxed.cta", f"$op [%own], 48; {arrive}"),
            ("(arrive|arrive_drop).expect_tx", "$op %s, [%own], 48;"),
        ):
            yield from expand(f"mbarrier.{pattern}{on}{note}", f"{start} {text} {settle}", CASES)


def forms() -> Iterator[Form]:
    yield from _copies()
    yield from _barriers()
