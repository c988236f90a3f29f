"""Tests the crossgrad command from outside: its options, statuses and reports, and the faults it must find.

Usage: test_command.py CROSSGRAD EXAMPLE_PLUGIN FAULTY_PLUGIN [unittest's arguments]
"""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from xml.etree import ElementTree

COMMAND, EXAMPLE, FAULTY = (os.path.abspath(path) for path in sys.argv[1:4])
OK, FAILED, USAGE, UNAVAILABLE, NOTHING_RAN = range(5)
DEVICE_KEYS = {"id", "backend", "name", "kind", "memory", "driver"}
COUNT_KEYS = {"status", "passed", "failed", "skipped", "worst", "seconds"}
FAULTY_CELL = "conformance --device faulty --op masked_fill_grad --dtype float32"

ROOT = Path(__file__).resolve().parents[2]
LISTS = ROOT / "include" / "internal"
DTYPE_KINDS = re.findall(r"^XG_DTYPE\(\w+, \w+, (\w+)", (LISTS / "dtype_list.h").read_text(), re.MULTILINE)
SET_SIZES = {"XG_EVERY_DTYPE": len(DTYPE_KINDS), "XG_FLOAT_DTYPES": DTYPE_KINDS.count("FLOAT")}
# Maps the name of each listed op to the number of dtypes that it takes.
OPS = {
    name: SET_SIZES[dtypes]
    for name, dtypes in re.findall(
        r"^XG_OP\(\w+, (\w+), (\w+)", (LISTS / "op_list.h").read_text(), re.MULTILINE
    )
}


def environment(**variables):
    """Returns an environment without the user's CROSSGRAD_* settings or any OpenCL device."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("CROSSGRAD_")}
    for name in ("ASAN_OPTIONS", "TSAN_OPTIONS"):
        kept[name] = "allocator_may_return_null=1:" + kept.get(name, "")
    return {**kept, "CROSSGRAD_BACKEND": "cpu", "OCL_ICD_VENDORS": os.devnull, **variables}


class CommandTest(unittest.TestCase):
    def crossgrad(self, line, status=OK, timeout=None, **variables):
        command = [COMMAND, *line.split()]
        result = subprocess.run(
            command,
            env=environment(**variables),
            capture_output=True,
            text=True,
            check=False,
            timeout=timeout,
        )
        if status is not None:
            self.assertEqual(result.returncode, status, f"{line}\n{result.stdout}{result.stderr}")
        return result

    def json(self, line, status=OK, **variables):
        return json.loads(self.crossgrad(line + " --json", status, **variables).stdout)


class Options(CommandTest):
    def test_help_and_version(self):
        version = self.json("devices")["version"]
        self.assertEqual(self.crossgrad("--version").stdout, f"crossgrad {version}\n")
        self.assertIn("Usage", self.crossgrad("", USAGE).stderr)
        for name in ("devices", "conformance", "bench"):
            self.assertIn(name, self.crossgrad("--help").stdout)
            self.assertIn("--json", self.crossgrad(f"{name} --help").stdout)

    def test_the_manual_has_every_option(self):
        manual = (ROOT / "docs" / "command.md").read_text()
        for name in ("devices", "conformance", "bench"):
            for line in self.crossgrad(f"{name} --help").stdout.splitlines()[3:]:
                self.assertIn("`" + line.split()[0], manual)

    def test_mistakes_are_named(self):
        for line, words in {
            "conform": "conform",
            "--version now": "--version",
            "devices --jso": "--jso",
            "devices extra": "extra",
            "devices --json=yes": "no value",
            "devices --json --json": "twice",
            "conformance --seed": "needs a value",
            "conformance --seed=": "needs a value",
            "conformance --junit --json": "--junit needs a value",
            "conformance --case --quick": "--case needs a value",
            "bench --device --json": "--device needs a value",
            "conformance --device=--json": '"--json"',
            "conformance --seed -1": "4294967295",
            "conformance --seed 1x": "1x",
            "conformance --op copy,": "masked_fill",
            "conformance --dtype float": "float32",
            "conformance --all --device cpu": "exclude",
            "conformance --quick --thorough": "exclude",
            "conformance --device abacus": "abacus",
            f"conformance --junit {os.devnull}/report.xml": "report.xml",
            "bench --op runtime": "p_norm",
            "bench --shape 3x4": "commas",
            "bench --shape 4,0": "elements",
            "bench --shape 99999999999999999999": "elements",
            "bench --shape 1,1,1,1,1,1,1,1,1,1,1,1,1": "12",
            "bench --shape 4,5 --mask 4": "broadcasts",
            "bench --shape 5 --value 1,5": "broadcasts",
            "bench --shape 4,5 --order 1,1": "once",
            "bench --shape 4,5 --axis 2": "-2 to 1",
            "bench --density 1.5": "0 to 1",
            "bench --smoothing 2": "--smoothing takes a number from 0 to 1",
            "bench --pattern causal,runs": "one pattern",
            "bench --p nan": "number",
            "bench --seconds -1": "--seconds",
            "bench --kernels best": "composite",
            "bench --without labels": "value_grad",
        }.items():
            with self.subTest(line):
                result = self.crossgrad(line, USAGE)
                self.assertIn(words, result.stderr)
                self.assertEqual(result.stdout, "")

    def test_a_missing_device(self):
        for name in ("conformance", "bench"):
            self.assertIn("opencl", self.crossgrad(f"{name} --device opencl:99", UNAVAILABLE).stderr)

    def test_output_that_is_lost(self):
        self.assertIn(
            "/dev/full", self.crossgrad("conformance --quick --op copy --junit /dev/full", FAILED).stderr
        )
        with open("/dev/full", "w") as full:
            result = subprocess.run(
                [COMMAND, "--version"], stdout=full, stderr=subprocess.DEVNULL, check=False
            )
        self.assertEqual(result.returncode, FAILED)


class Devices(CommandTest):
    def test_listing(self):
        report = self.json("devices", CROSSGRAD_PLUGINS=EXAMPLE, CROSSGRAD_BACKEND="auto")
        self.assertEqual(set(report), {"version", "selected", "devices", "unavailable"})
        self.assertEqual(report["selected"], "example:0")
        self.assertEqual(set(report["devices"][0]), DEVICE_KEYS)
        kinds = {device["id"]: device["kind"] for device in report["devices"]}
        self.assertEqual((kinds["cpu"], kinds["example:0"]), ("cpu", "accelerator"))
        reasons = {entry["backend"]: entry["reason"] for entry in report["unavailable"]}
        self.assertIn("install", reasons["opencl"])
        self.assertRegex(self.crossgrad("devices").stdout, r"^\* cpu ")

    def test_a_failed_selection_still_lists(self):
        for backend, status in (("opencl:99", UNAVAILABLE), ("abacus", USAGE)):
            report = self.json("devices", status, CROSSGRAD_BACKEND=backend)
            self.assertEqual((report["selected"], report["devices"][0]["id"]), (None, "cpu"))

    def test_a_missing_plugin(self):
        self.assertIn("none.so", self.crossgrad("devices", USAGE, CROSSGRAD_PLUGINS="./none.so").stderr)


class Conformance(CommandTest):
    def test_the_report_covers_every_op_and_dtype(self):
        report = self.json("conformance --quick --seed 7")
        self.assertEqual((set(report), report["seed"]), ({"version", "seed", "devices"}, 7))
        (device,) = report["devices"]
        self.assertEqual(set(device), DEVICE_KEYS | COUNT_KEYS | {"variant", "results"})
        self.assertEqual(set(device["results"][0]), COUNT_KEYS | {"op", "dtype", "skip_reason", "failures"})
        ops = [cell["op"] for cell in device["results"] if cell["status"] == "passed"]
        others = {"primitives": len(DTYPE_KINDS), "tape": 8, "runtime": 1}
        self.assertEqual({op: ops.count(op) for op in ops}, OPS | others)
        self.assertEqual(device["passed"], sum(cell["passed"] for cell in device["results"]))
        self.assertTrue(0.1 < device["worst"] <= 1)

    def test_each_op_with_a_gradient_is_differentiated_on_the_tape(self):
        cases = self.crossgrad("conformance --quick --verbose --op tape").stderr
        for op in OPS:
            if f"{op}_grad" in OPS:
                for dtype in ("float16", "bfloat16", "float32", "float64"):
                    self.assertIn(f" tape/{dtype}/{op}-", cases)

    def test_filters(self):
        for options, wanted in {
            "--op=softmax,copy --dtype int8,float16": [
                ("copy", "int8"),
                ("copy", "float16"),
                ("softmax", "float16"),
            ],
            "--op runtime --dtype int8": [("runtime", None)],
            "--case p_norm/float64/small-999": [("p_norm", "float64")],
        }.items():
            cells = self.json("conformance --quick " + options)["devices"][0]["results"]
            self.assertEqual([(cell["op"], cell["dtype"]) for cell in cells], wanted)

    def test_more_effort_only_adds_cases(self):
        line = "conformance --verbose --op copy --dtype bool "
        runs = [self.crossgrad(line + effort) for effort in ("--quick", "", "--thorough")]
        quick, standard, thorough = (set(run.stderr.splitlines()) for run in runs)
        self.assertTrue(set() < quick < standard < thorough)

    def test_all_visits_plugins(self):
        report = self.json("conformance --all --quick --op copy --dtype int8", CROSSGRAD_PLUGINS=EXAMPLE)
        self.assertLessEqual({"cpu", "example:0"}, {device["id"] for device in report["devices"]})

    def test_testing_nothing_fails(self):
        self.crossgrad("conformance --op softmax --dtype int8", NOTHING_RAN)
        self.crossgrad("conformance --case copy/int8/no-such-case", NOTHING_RAN)
        line = "conformance --device example --op p_norm --dtype float32"
        text = self.crossgrad(
            line, NOTHING_RAN, CROSSGRAD_PLUGINS=EXAMPLE, CROSSGRAD_KERNELS="fused"
        ).stdout
        self.assertRegex(text, r"p_norm +skip .*\n\d+ skipped: the device has no such kernel")

    def test_a_device_that_cannot_start(self):
        (device,) = self.json("conformance --device opencl:99", UNAVAILABLE)["devices"]
        self.assertEqual((set(device), device["status"]), ({"id", "status", "message"}, "unavailable"))

    def test_progress_only_on_a_terminal(self):
        line = "conformance --case copy/int8/small-0"
        self.assertEqual(self.crossgrad(line).stderr, "")
        reader, terminal = pty.openpty()
        with open(reader, "rb", buffering=0) as shown, open(terminal, "wb") as screen:
            subprocess.run(
                [COMMAND, *line.split()], env=environment(), stdout=screen, stderr=screen, check=True
            )
            self.assertIn(b"0/1 copy/int8/small-0", shown.read(4096))

    def test_junit(self):
        with tempfile.TemporaryDirectory() as folder:
            line = f"conformance --device faulty --quick --op masked_fill_grad --junit {folder}/report.xml"
            self.crossgrad(line, FAILED, CROSSGRAD_PLUGINS=FAULTY, FAULT="device-error")
            (suite,) = ElementTree.parse(f"{folder}/report.xml").getroot()
        self.assertEqual([suite.get(key) for key in ("name", "tests", "failures")], ["faulty:0", "12", "3"])
        # The float32 kernel also serves 16-bit calls that have a float32 value_grad.
        failed = {case.get("name") for case in suite.findall("testcase[failure]")}
        self.assertEqual(failed, {"float16", "bfloat16", "float32"})
        (failure,) = suite.findall("testcase[@name='float32']/failure")
        self.assertIn('"<device>" is on fire & smoking', failure.text)


class Faults(CommandTest):
    def test_without_a_fault_the_kernels_pass(self):
        self.crossgrad(FAULTY_CELL, CROSSGRAD_PLUGINS=FAULTY)
        self.crossgrad("conformance --device faulty --quick --dtype float64", CROSSGRAD_PLUGINS=FAULTY)

    def test_each_fault_is_reported_and_replays(self):
        for fault, symptom in {
            "ignored-stride": r"_grad\[.*\] is .*, not ",
            "multiplied-mask": r"x_grad\[.*\] is -?nan .*, not 0",
            "half-sum": r"_grad\[.*\] is .*, not .* within ",
            "unzeroed-output": r"x_grad\[.*\] is .*5a5a5a5a.*, not 0",
            "byte-too-far": r"x_grad was written outside its elements",
            "overwritten-input": r"mask should not have been written",
            "unrepeatable": r"on a second run",
            "device-error": r"XG_ERROR_DEVICE.*\"<device>\" is on fire",
        }.items():
            with self.subTest(fault):
                report = self.json(FAULTY_CELL, FAILED, CROSSGRAD_PLUGINS=FAULTY, FAULT=fault)
                failures = report["devices"][0]["results"][0]["failures"]
                self.assertRegex("\n".join(failure["message"] for failure in failures), symptom)
                self.assertIn("out_grad: float32 [", failures[-1]["operands"])
                replay = subprocess.run(
                    ["sh", "-c", failures[-1]["replay"]],
                    env=environment(FAULT=fault),
                    capture_output=True,
                    text=True,
                    check=False,
                )
                self.assertEqual(replay.returncode, FAILED)
                self.assertIn(f"FAILED {failures[-1]['case']}: ", replay.stdout)
                self.assertIn("0 passed, 1 failed", replay.stdout)

    def test_worked_cases_find_faults_at_any_seed(self):
        for fault, case in {
            "no-accumulation": "masked_fill_grad/float32/a-broadcast-mask-counts-every-row",
            "no-inversion": "masked_fill_grad/float32/x-is-summed-and-the-value-is-not",
            "running-sum": "masked_fill_grad/float32/sums-do-not-drift",
            "one-thread": "runtime/two-threads-use-two-contexts",
            "unsigned-minimum": "primitives/float32/minimum-along-rows",
        }.items():
            with self.subTest(fault):
                group = case.split("/")[0]
                line = f"conformance --device faulty --quick --verbose --op {group} --dtype float32"
                variables = {"CROSSGRAD_PLUGINS": f"{EXAMPLE}:{FAULTY}", "FAULT": fault}
                self.assertIn(f" {case}\n", self.crossgrad(line, FAILED, **variables).stderr)
                self.crossgrad(f"conformance --device faulty --case {case}", FAILED, **variables)

    def test_a_device_that_can_only_copy_is_told_why(self):
        for fault, reason in {
            "no-int64": "the device has no int64, which the ops need",
            "only-copy": "the device has float32, but not the primitives to compute with it",
        }.items():
            for options in ("", "--dtype float32", "--op softmax"):
                with self.subTest(fault=fault, options=options):
                    line = f"conformance --device faulty --quick {options}"
                    text = self.crossgrad(line, FAILED, CROSSGRAD_PLUGINS=FAULTY, FAULT=fault).stdout
                    self.assertEqual(text.count(reason), 1)

    def test_a_wrong_gradient_shows_without_the_oracle(self):
        for series, symptom in {
            "p_norm_grad/float64/difference": "the gradient gives a slope of",
            "softmax/float64/agreement": "compared with the cpu",
            "tape/float64/p_norm-2": "finite differences give",
        }.items():
            lines = [f"conformance --device faulty --case {series}-{number}" for number in range(10)]
            reports = [
                self.crossgrad(line, None, CROSSGRAD_PLUGINS=FAULTY, FAULT="inexact-sum") for line in lines
            ]
            self.assertIn(symptom, "".join(report.stdout for report in reports))

    def test_the_tape_is_checked_in_every_float_dtype(self):
        for dtype in ("float16", "bfloat16", "float32"):
            line = f"conformance --device faulty --case tape/{dtype}/sum-3"
            self.crossgrad(line, CROSSGRAD_PLUGINS=FAULTY)
            text = self.crossgrad(line, FAILED, CROSSGRAD_PLUGINS=FAULTY, FAULT="large-sum").stdout
            self.assertIn("compared with the cpu's result in float64", text)

    def test_a_crash_names_its_case(self):
        result = self.crossgrad(FAULTY_CELL, -signal.SIGABRT, CROSSGRAD_PLUGINS=FAULTY, FAULT="crash")
        self.assertIn("--case masked_fill_grad/float32/", result.stderr)


class Bench(CommandTest):
    def bench(self, options, status=OK, **variables):
        return self.json(f"bench --seconds 0 {options}", status, **variables)

    def test_every_op_is_measured(self):
        for device in ("cpu", "example"):
            report = self.bench(f"--shape 9,70 --device {device}", CROSSGRAD_PLUGINS=EXAMPLE)
            self.assertEqual(
                (set(report), report["shape"]), ({"version", "device", "shape", "results"}, [9, 70])
            )
            self.assertEqual(set(report["device"]), DEVICE_KEYS | {"variant", "threads"})
            self.assertEqual(
                [result["op"] for result in report["results"]], [op for op in OPS if op != "copy"]
            )
            for result in report["results"]:
                self.assertEqual((result["dtype"], result["kernels"]), ("float32", "default"))
                self.assertAlmostEqual(result["bytes"] / result["seconds"] / result["bandwidth"], 1, 4)
                self.assertAlmostEqual(
                    result["bandwidth"] / result["copy_bandwidth"] / result["share"], 1, 4
                )

    def test_necessary_bytes(self):
        data, mask = 4 * 200, 200
        for options, wanted in {
            "--op copy --dtype complex128": 8 * data,
            "--op masked_fill_grad": 2 * data + mask + 4,
            "--op masked_fill_grad --mask 10,1 --value 10 --order 2,0,1": 2 * data + 10 + 40,
            "--op masked_fill_grad --without x_grad --pattern runs": data + mask + 4,
            "--op masked_fill_grad --without value_grad --accumulate --out-grad scalar": 2 * data
            + mask
            + 4,
            "--op masked_select_grad --mask 10,10 --pattern causal --without count": 100 + 4 * 90 + data,
            "--op masked_select --density 1 --pattern padding": 2 * data + mask + 8,
            "--op masked_select --density 0 --mask 10,1": 10 + 8,
            "--op softmax_grad --fill -inf --axis all": 3 * data,
            "--op logcumsumexp --exclusive --reverse --dtype bfloat16": data,
            "--op p_norm_grad --p -inf --axis 0": 2 * data + 2 * 400,
            "--op p_norm_grad --without out": 2 * data + 80,
            "--op masked_softmax --causal --without mask --dtype float16 --wide": data // 2 + data,
            "--op cross_entropy_grad --smoothing 0.1 --without loss_grad": 2 * data + 20 * (8 + 4),
            "--op masked_scatter --density 1": 3 * data + mask + 8,
            "--op clip_by_norm --tensors 2": 2 * data + 4,
        }.items():
            with self.subTest(options):
                (result,) = self.bench("--shape 2,10,10 " + options)["results"]
                self.assertEqual(result["bytes"], wanted)

    def test_fused_beside_composite(self):
        line = "--device example --shape 64 --op softmax,softmax_grad --kernels fused,composite"
        results = self.bench(line, CROSSGRAD_PLUGINS=EXAMPLE)["results"]
        self.assertEqual([result["kernels"] for result in results], ["fused", "composite"] * 2)
        self.assertEqual([result["status"] for result in results], ["skipped"] + ["measured"] * 3)

    def test_text(self):
        text = self.crossgrad("bench --seconds 0 --shape scalar --op p_norm").stdout
        self.assertRegex(text, r"share\np_norm +float32 +default +[\d.]+ [um]s( +[\d.]+){4}\n$")

    def test_an_out_grad_that_does_not_broadcast(self):
        for op, shape in {
            "softmax_grad": "[4, 5]",
            "p_norm_grad": "[4]",
            "masked_select_grad": "[20]",
        }.items():
            (result,) = self.bench(f"--shape 4,5 --density 1 --op {op} --out-grad 7", FAILED)["results"]
            self.assertIn(f"--out-grad [7] does not broadcast to {shape}", result["message"])

    def test_an_option_that_does_not_suit_an_op_is_named(self):
        for options, words in {
            "--shape 8 --op softmax --without out": "--without names out",
            "--shape 8 --op masked_softmax --causal": "--causal needs",
            "--shape 4,5 --op masked_softmax_grad --causal --axis 0": "--causal needs",
            "--shape 4,5 --op masked_softmax --causal --axis all": "--causal needs",
            "--shape 1000000000,100000 --op masked_fill": "memory for 100000000000000 bytes",
        }.items():
            with self.subTest(options):
                (result,) = self.bench(options, FAILED)["results"]
                self.assertEqual(result["status"], "failed")
                self.assertIn(words, result["message"])

    def test_threads_stop_near_the_number_of_processors(self):
        line = "bench --op softmax --shape 16384,1024 --seconds 0.2"
        peak = 0
        with subprocess.Popen(
            [COMMAND, *line.split()], env=environment(CROSSGRAD_THREADS="4096"), stdout=subprocess.DEVNULL
        ) as process:
            while process.poll() is None:
                peak = max(peak, len(os.listdir(f"/proc/{process.pid}/task")))
                time.sleep(0.01)
        self.assertEqual(process.returncode, OK)
        # The pool and the benchmark's copy each have threads, and a sanitizer may add one.
        self.assertTrue(1 < peak <= 2 * max(16, os.cpu_count()), peak)

    def test_more_threads_than_processors(self):
        report = self.bench("--shape 512,1024", timeout=120, CROSSGRAD_THREADS="4096")
        self.assertEqual(report["device"]["threads"], 4096)
        self.assertEqual({result["status"] for result in report["results"]}, {"measured"})

    def test_measuring_nothing_fails(self):
        self.assertEqual(self.bench("--shape 8 --op softmax --dtype int8", NOTHING_RAN)["results"], [])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[4:])
