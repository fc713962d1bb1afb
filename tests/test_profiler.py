"""mx.profiler: its table, its trace, and what programs add to them."""

import json
import os
import subprocess
import sys
import threading

import pytest

import mxlite as mx
from mxlite import autograd, gluon, nd, profiler


@pytest.fixture(autouse=True)
def path(tmp_path):
    path = tmp_path / "trace.json"
    profiler.set_config(filename=path, aggregate_stats=True)
    profiler.set_state("run")
    yield path
    profiler.dump()
    profiler.set_config()


def figures(**options):
    return json.loads(profiler.dumps(format="json", **options))


def counts(domain="operator", **options):
    return {name: x["Count"] for name, x in figures(**options)["Time"].get(domain, {}).items()}


def events(path, **wanted):
    found = json.loads(path.read_text())["traceEvents"]
    return [event for event in found if wanted.items() <= event.items()]


def network():
    net = gluon.nn.HybridSequential(prefix="")
    net.add(gluon.nn.Conv2D(16, 3, prefix="c_"), gluon.nn.BatchNorm(), gluon.nn.Activation("relu"))
    net.add(gluon.nn.Dense(3, activation="relu"))
    net.initialize()
    net.hybridize()
    x = nd.ones((2, 4, 8, 8))
    net(x)
    profiler.dumps(reset=True)
    return net, x


def test_every_route_to_an_operator_counts_once():
    small, large = nd.ones(3), nd.ones((200, 200))
    for x in small, large:
        nd.sqrt(x + 1, out=x)
        x += 1
    nd.dot(large, large)  # made of other operators
    assert counts() == {"_ones": 2, "_plus_scalar": 4, "sqrt": 2, "dot": 1}


def test_nothing_counts_while_paused_or_stopped():
    profiler.pause()
    nd.ones(1)
    profiler.resume()
    nd.zeros(1)
    profiler.set_state("stop")
    profiler.resume()
    nd.ones(1)
    assert counts(reset=True) == {"_zeros": 1}
    assert counts() == {}


def test_fused_steps_show_with_their_nodes_and_shapes(path):
    net, x = network()
    net(x)
    assert counts().keys() >= {"Convolution+BatchNorm+relu", "FullyConnected+relu"}
    assert counts("pass") == {"CachedOp": 1}
    assert "Convolution+BatchNorm+relu c_fwd (2, 8, 8, 4), " in profiler.dumps(detailed=True)
    profiler.dump()
    step = events(path, name="Convolution+BatchNorm+relu", cat="operator")[-1]
    whole = events(path, name="CachedOp")[-1]
    assert step["args"]["node"] == "c_fwd"
    assert whole["ts"] <= step["ts"] < step["ts"] + step["dur"] <= whole["ts"] + whole["dur"]


def test_backward_shows_its_steps():
    net, x = network()
    with autograd.record():
        y = net(x)
    y.backward()
    assert counts().keys() >= {"_backward_Convolution", "_backward_FullyConnected+relu"}
    assert counts("pass") == {"CachedOp": 1, "backward": 1}


def test_the_steps_of_a_loop_show():
    outputs, _ = mx.sym.contrib.foreach(lambda x, s: (mx.sym.sin(x), s), mx.sym.var("x"), [])
    outputs.eval(x=nd.ones((5, 2)))
    assert counts()["sin"] == 5


@pytest.mark.parametrize("setting", ["profile_symbolic", "profile_imperative", "profile_api"])
def test_each_kind_can_be_left_out(path, setting):
    net, x = network()
    profiler.set_config(filename=path, aggregate_stats=True, profile_memory=0, **{setting: False})
    nd.sin(net(x))
    shown = {
        "profile_symbolic": "FullyConnected+relu" in counts(),
        "profile_imperative": "sin" in counts(),
        "profile_api": "CachedOp" in counts("pass"),
    }
    assert [key for key in shown if not shown[key]] == [setting]


def test_a_custom_operator_is_split_into_its_parts():
    class Shift(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], in_data[0] + 1)

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            self.assign(in_grad[0], req[0], out_grad[0])

    for name in "first", "second":
        members = {"create_operator": lambda *_: Shift()}
        mx.operator.register(name)(type(name, (mx.operator.CustomOpProp,), members))
    x = nd.ones(2)
    x.attach_grad()
    with autograd.record():
        y = nd.Custom(nd.Custom(x, op_type="first"), op_type="second")
    y.backward()
    for name in "first", "second":
        for part in (
            f"{name}::pure_python",
            f"{name}::_plus_scalar",
            f"_backward_{name}::pure_python",
        ):
            assert counts("Custom Operator")[part] == 1
    assert "_plus_scalar" not in counts()


def test_a_failed_call_leaves_the_nesting_right():
    with pytest.raises(mx.MXNetError):
        nd.dot(nd.ones((2, 3)), nd.ones((2, 3)))
    nd.zeros(1)
    assert counts()["_zeros"] == 1


def test_memory_follows_the_arrays():
    nd.zeros(1000), nd.zeros(500)
    nd.zeros(250)
    row = figures()["Memory"]["Device Storage"]["Memory: cpu/0"]
    assert (row["Count"], row["Max"] - row["Min"]) == (6, pytest.approx(6))


@pytest.mark.parametrize("ascending", [False, True])
@pytest.mark.parametrize("column", ["Total", "Avg", "Min", "Max", "Count"])
def test_rows_are_sorted(column, ascending):
    for count, name in enumerate(["sin", "cos", "exp"], 1):
        for _ in range(count):
            getattr(nd, name)(nd.ones(10**count))
    rows = figures(sort_by=column.lower(), ascending=ascending)["Time"]["operator"]
    values = [row[column] for row in rows.values()]
    assert len(values) == 4 and values == sorted(values, reverse=not ascending)
    table = profiler.dumps(sort_by=column.lower(), ascending=ascending)
    assert sorted(rows, key=lambda name: table.index(f"\n{name} ")) == list(rows)


def test_programs_add_their_own_events(path):
    text = 'a "quoted"\\ {name}\n'
    domain = profiler.Domain("mine")
    with domain.new_task(text), domain.new_frame("frame"), profiler.Event("event"):
        counter = domain.new_counter(text, 3)
        counter += 2
        counter.decrement()
        domain.new_marker("marker").mark("global")
    with profiler.scope("outer"), profiler.scope("inner:"):
        pass
    assert (counts("mine"), counts("mine,frame")) == ({text: 1}, {"frame": 1})
    assert counts("event") == {"event": 1, "outer": 1, "outer:inner": 1}
    assert figures()["Counter"]["mine"][text] == {"Count": 3, "Min": 3, "Max": 5, "Avg": 4}
    profiler.dump()
    assert [x["args"][text] for x in events(path, name=text, ph="C")] == [3, 5, 4]
    assert [x["ph"] for x in events(path, name="frame")] == ["b", "e"]
    assert len(events(path, name="marker", s="g")) == 1


def test_the_trace_grows_until_it_is_finished(path):
    for count in 1, 2:
        nd.ones(1)
        profiler.dump(finished=False)
        assert len(events(path, name="_ones")) == count
    profiler.dump()
    nd.ones(1)
    profiler.dump()
    assert len(events(path, name="_ones")) == 2
    profiler.set_state("run")
    nd.zeros(1)
    profiler.set_state("stop")
    assert [x["name"] for x in events(path, ph="X")] == ["_zeros"]


def test_threads_have_their_own_tracks(path):
    barrier = threading.Barrier(3)

    def work():
        for _ in range(20):
            nd.ones(50_000)
        barrier.wait()

    threads = [threading.Thread(target=work) for _ in range(3)]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    assert counts() == {"_ones": 60}
    profiler.dump()
    assert len({x["tid"] for x in events(path, name="_ones")}) == 3


def test_events_survive_a_file_that_cannot_be_written(path):
    folder = path.parent / "later"
    profiler.set_config(filename=folder / "trace.json", continuous_dump=False)
    nd.ones(1)
    with pytest.raises(FileNotFoundError):
        profiler.dump()
    folder.mkdir()
    profiler.dump()
    assert len(events(folder / "trace.json", name="_ones")) == 1
    assert profiler.dumps() == ""


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: profiler.set_config(profile_everything=True),
        lambda: profiler.set_config(profile_all="maybe"),
        lambda: profiler.set_config(dump_period=0),
        lambda: profiler.set_state("go"),
        lambda: profiler.pause("server"),
        lambda: profiler.dumps(sort_by="name"),
        lambda: profiler.Event("never started").stop(),
        lambda: profiler.Domain("d").new_marker("m").mark("world"),
    ],
)
def test_mistakes_raise(mistake):
    with pytest.raises(mx.MXNetError):
        mistake()


def test_an_unedited_program_can_be_profiled_and_can_fork(tmp_path):
    program = """
import os, sys, mxlite as mx
mx.nd.ones(1)
if os.fork() == 0:
    mx.nd.zeros(1)
    sys.exit()
os.wait()
"""
    root = os.path.dirname(os.path.dirname(mx.__file__))
    environment = os.environ | {"MXNET_PROFILER_AUTOSTART": "1", "PYTHONPATH": root}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)
    assert [x["name"] for x in events(tmp_path / "profile.json", ph="X")] == ["_ones"]


def test_a_second_process_leaves_the_trace_alone(path):
    nd.ones(1)
    profiler.dump(finished=False)
    program = """
import sys, mxlite as mx
mx.profiler.set_config(filename=sys.argv[1])
mx.profiler.set_state("run")
mx.nd.zeros(1)
"""
    root = os.path.dirname(os.path.dirname(mx.__file__))
    subprocess.run([sys.executable, "-c", program, path], cwd=root, check=True)
    profiler.dump()
    (other,) = path.parent.glob("trace.*.json")
    assert [x["name"] for x in events(path, ph="X")] == ["_ones"]
    assert [x["name"] for x in events(other, ph="X")] == ["_zeros"]
