"""`perf script` and collapsed stacks as other tools write them, and formats that only resemble those."""

import json

import pytest


def script(*samples, indent="\t"):
    """Each sample is its period and event, then its frames, the innermost first."""
    text = ""
    for number, (event, *frames) in enumerate(samples):
        text += f"shop 4711 [000] 100.{number:06}: {event}: \n"
        text += "".join(f"{indent}4005d0 {frame}\n" for frame in frames) + "\n"
    return text.encode()


def events(*names):
    return script(*((name, "work+0x10 (/opt/shop)", "main+0x20 (/opt/shop)") for name in names))


COUNTERS = ["3000 instructions"] * 3 + ["1000 cycles"] * 2
UNWEIGHED = ["cycles"] * 2 + ["instructions"] * 3
CLOCK_AND_FAULTS = ["7 page-faults", "250000 cpu-clock", "250000 cpu-clock"]


@pytest.mark.parametrize(
    ("names", "totals"),
    [
        (COUNTERS, {"instructions": 9000, "cycles": 2000, "cpu": 2000, None: 2000}),
        (UNWEIGHED, {"instructions": 3, "cycles": 2, "cpu": 2, None: 2}),
        (CLOCK_AND_FAULTS, {"page-faults": 7, "cpu": 500_000, None: 500_000}),
        (["page-faults", "cpu-clock", "cpu-clock"], {"page-faults": 1, "cpu": 2, None: 2}),
        (["500 cpu-clock", "400 task-clock"], {"cpu": 500, "task-clock": 400, None: 500}),
        (["cpu-clock", "task-clock", "task-clock"], {"cpu": 1, "task-clock": 2}),
        (["300 cpu-clock:u", "500 cpu-clock:ppp"], {"cpu": 500, "cpu-clock:u": 300}),
        (["300 task-clock:u"], {"cpu": 300}),
        (["70 cycles:u", "30 cycles:k", "9 branches:u"], {"cycles:u": 70, "cycles:k": 30, "branches": 9}),
        (["100 cycles", "70 cycles:u"], {"cycles": 100, "cycles:u": 70, "cpu": 100}),
        (
            ["60 cpu_core/cycles/P", "40 cpu_atom/cycles/P", "5 cpu_core/branches/"],
            {"cycles": 100, None: 100},
        ),
        (["6 cpu/event=0x3c/", "4 cpu/event=0xc0/"], {"cpu/event=0x3c/": 6, "cpu/event=0xc0/": 4}),
        (["sched:sched_switch", "sched:sched_wakeup", "5 cycles"], {"sched:sched_wakeup": 1, None: 5}),
    ],
)
def test_perfs_events_stay_apart(convert, names, totals):
    found = {name: convert.total(events(*names), *(["--type", name] if name else [])) for name in totals}
    assert found == totals


def test_the_events_that_were_not_written_are_named_and_two_are_never_added(convert):
    counters = events(*COUNTERS)
    assert "cycles profile; --type chooses another: instructions" in convert.complaint(counters, code=0)
    assert "cannot be added" in convert.complaint(counters, "--type", "cycles,instructions", code=2)
    assert convert.total(counters, "--count") == 2
    assert {s.type for s in convert.samples(events(*CLOCK_AND_FAULTS), "--type", "cpu")} == {"cpu"}
    assert {s.type for s in convert.samples(counters)} == {"cycles", "instructions"}


def test_samples_with_no_period_are_not_added_to_counted_events(convert, tmp_path):
    (tmp_path / "counted").write_bytes(events("1000 cycles"))
    assert "cannot be added" in convert.complaint(events("cycles"), tmp_path / "counted", code=2)


MAP = "(/tmp/perf-4711.map)"
TOTAL = "com.example.Cart.total"


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (f"Lcom/example/Cart;.total {MAP}", TOTAL),
        (f"Lcom/example/Cart;.total(IJ)I {MAP}", TOTAL),
        (f"Lcom/example/Cart;::total+0x1c {MAP}", TOTAL),
        (f"Lcom/example/Cart;total(Ljava/lang/String;)V {MAP}", TOTAL),
        (f"Lcom/example/Cart;.total(Ljava/lang/Str {MAP}", TOTAL),
        (f"Lcom/example/Cart;::total(Cart.java:12) {MAP}", TOTAL),
        (f"Lcom/example/Cart;::total_[j] {MAP}", TOTAL),
        (f"Lcom/example/Cart::total {MAP}", TOTAL),
        (f"Lcom/example/Cart:.total {MAP}", TOTAL),
        (f"com/example/Cart.total(IJ)I_hot {MAP}", TOTAL),
        (f"com/example/Cart.total {MAP}", TOTAL),
        (f"com.example.Cart::total {MAP}", TOTAL),
        (f"int[] com.example.Cart.total(int, java.lang.String) {MAP}", TOTAL),
        ("com.example.Cart.total(int, long) (/tmp/jitted-4711-12.so)", TOTAL),
        ("Lcom/example/Cart;.total (/tmp/perf-4711.map (deleted))", TOTAL),
        ("com/example/Cart.total ([JIT] tid 4711)", TOTAL),
        ("Lcom/example/Cart;.total (/memfd:code)", TOTAL),
        ("Lcom/example/Cart;.total(IJ)I", TOTAL),
        ("int com.example.Cart.total(int) ([unknown])", TOTAL),
        (f"Lcom/example/Cart;.<init>()V {MAP}", "com.example.Cart.<init>"),
        (f"LCart;.adds two items {MAP}", "Cart.adds two items"),
        (f"La/Cart$$Lambda/0x1f;::run {MAP}", "a.Cart$$Lambda/0x1f.run"),
        (f"La/Shop;.pay->Lcom/example/Cart;.total {MAP}", f"a.Shop.pay;{TOTAL}"),
        (f"Lcom/example/Cart;.total in La/Shop;.pay {MAP}", f"a.Shop.pay;{TOTAL}"),
        (f"Ledger::add {MAP}", "Ledger.add"),
        (f"LazyCompile:*add /app/cart.js:39 {MAP}", "LazyCompile:*add /app/cart.js:39"),
        (f"py::add:/app/cart.py {MAP}", "py::add:/app/cart.py"),
        (f"Builtin: add {MAP}", "Builtin: add"),
        ("net/http.(*Client).Do (/opt/shop)", "net/http.(*Client).Do"),
        ("example.com/shop/cart.Total", "example.com/shop/cart.Total"),
        ("Ledger::add(int)", "Ledger::add(int)"),
    ],
)
def test_a_java_method_has_one_name_and_other_frames_keep_theirs(convert, frame, expected):
    assert convert.stacks(script(("1000 cpu-clock", frame))) == {expected: 1000}


@pytest.mark.parametrize("indent", ["", " ", "    ", "\t", "\t    ", " \t", "\u00a0 \u00a0 "])
def test_frames_and_headings_may_have_any_indent(convert, indent):
    frames = ("Builtin: add (/tmp/perf-1.map)", "add 2 (/opt/shop)", "main+0x20 (/opt/shop)")
    text = script(*[("5 cycles", *frames)] * 2, indent=indent).decode().replace("4005d0", "400500")
    lines = text.splitlines(keepends=True)
    variants = {
        text: 10,
        text.replace("\n\n", "\n"): 10,
        text.replace("cycles: \n", "cycles:\n\n"): 10,
        "".join(indent + line for line in lines): 10,
        text.replace(" [000] 100.000000: 5", "").replace(" [000] 100.000001: 5", ""): 2,
        "".join(line for line in lines if "cycles" not in line): 2,
    }
    for variant, total in variants.items():
        assert convert.stacks(variant.encode()) == {"main;add 2;Builtin: add": total}, variant


def test_frames_that_have_lost_their_heading_are_damage(convert):
    text = events("cpu-clock") + b"\t4005d0 stray (/opt/shop)\n\n"
    assert convert.stacks(text, code=3) == {"main;work": 1}


@pytest.mark.parametrize(
    "text",
    [
        "main;price 30 50\nmain;ship 20 5\nmain;audit 10 0\n",
        "# before, after\r\nmain;price\t30\t50\r\n\r\nmain 0 2.5\r\n",
        "main;price 30 -20\nmain;ship 20 15\n",
        "main;price 30 50 512\n",
        "worker 1;price 30 50\nworker 1;main;price 3 5\n",
        "main;price 30 50\nmain;ship 20 5\nmain;audit 1",
    ],
)
def test_collapsed_stacks_with_several_columns_are_refused_by_name(convert, text):
    assert "differential profile" in convert.complaint(text.encode(), code=1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "main;worker 1 30\nmain;worker 2 20\nmain 5\n",
            {"main;worker 1": 30, "main;worker 2": 20, "main": 5},
        ),
        ("main a.rb line 3;pay a.rb line 9 30\n", {"main a.rb line 3;pay a.rb line 9": 30}),
        ("main;worker 1; 30\n", {"main;worker 1": 30}),
        ("java;La/Shop;::pay;Lcom/example/Cart;.total 3\n", {f"java;a.Shop.pay;{TOTAL}": 3}),
        ("Loader;.init;::f 3\n", {"Loader;.init;::f": 3}),
    ],
)
def test_collapsed_frames_may_end_in_a_number_or_hold_a_java_descriptor(convert, text, expected):
    assert convert.stacks(text.encode()) == expected


def test_a_fraction_that_rounds_to_nothing_is_reported(convert):
    assert "rounds to 0" in convert.complaint(b"main;price 3\nmain;ship 0.004\nmain 0.0\n", code=3)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("callgrind", "events: Ir\nfl=shop.c\nfn=main\n16 20\n17 400\n"),
        ("bpftrace", "@[\n    price+16\n    main+32\n]: 30\n"),
        ("bpftrace", "@calls[shop]: 30\n"),
        ("DTrace", "CPU     ID     FUNCTION:NAME\n  0  64091      :tick-60s\n\n   shop`main+0x20\n   30\n"),
        ("thread dump", "Full thread dump OpenJDK 64-Bit Server VM (21):\n\nJNI global refs: 15\n"),
        ("async-profiler", "--- Execution profile ---\nTotal samples       : 30\n"),
        ("perf report", "# Samples: 30  of event 'cycles'\n#\n    60.00%  shop  [.] price\nmain;price 18\n"),
        ("Go profile", "goroutine profile: total 4\n1 @ 0x43a 0x46b\n"),
    ],
)
def test_other_tools_text_is_refused_by_name(convert, profgate, name, text):
    assert name in convert.complaint(text.encode(), code=1)
    assert profgate("inspect", "-", stdin=text.encode()).returncode == 1


def test_inspect_lists_each_event(profgate):
    report = json.loads(profgate("inspect", "-", "--json", stdin=events(*UNWEIGHED)).stdout)
    assert {p["sample_type"]: p["total"] for p in report["profiles"]} == {"cycles": 2, "instructions": 3}
