import os
import subprocess
import sys

# Each kernel stands for one way in which a file can be damaged.
KERNELS = """
from motiond.daemon.compilation import watch_compiler
from motiond.models.jit import kernel
@kernel
def whole(x): return x + 1
@kernel
def empty(x): return x + 2
@kernel
def cut(x): return x + 3
@kernel
def changed(x): return x + 4
@kernel
def swapped(x): return x + 5
with watch_compiler(print):
    results = [function(10) for function in (whole, empty, cut, changed, swapped)]
assert results == [11, 12, 13, 14, 15]
"""


def test_damaged_kernels_and_no_others_are_compiled_again(tmp_path):
    def compiled():
        environment = os.environ | {"MOTIOND_CACHE_DIR": str(tmp_path)}
        done = subprocess.run([sys.executable, script], capture_output=True, text=True, env=environment)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.split()

    (script := tmp_path / "kernels.py").write_text(KERNELS)
    whole, empty, cut, changed, swapped = (next(tmp_path.glob(f"*/*.{name}-*")) for name in compiled())
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:1000])
    changed.write_bytes(changed.read_bytes().replace(b"\x7fELF\x02", b"\x7fELF\x03"))
    swapped.write_bytes(whole.read_bytes())
    assert compiled() == ["empty", "cut", "changed", "swapped"]
    assert compiled() == []
