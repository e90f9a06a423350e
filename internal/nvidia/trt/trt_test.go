package trt_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dlaforge/internal/fault"
	"dlaforge/internal/nvidia/trt"
	"dlaforge/internal/nvidia/trt/trttest"
	"dlaforge/internal/testenv"
)

func TestMain(m *testing.M) {
	trttest.Main(m, trt.Native(), map[string]trt.Handler{"echo": trt.Handle(func(b trt.Buffers) (trt.Buffers, error) { return b, nil })})
}

// DLAFORGE_TEST_HEADERS lists more include folders, separated as in PATH.
func TestShimCompilesWithoutWarnings(t *testing.T) {
	folders := []string{testenv.Tool(t, "tensorrt-headers/10.16"), testenv.Tool(t, "tensorrt-headers/11.1")}
	for _, include := range append(folders, filepath.SplitList(os.Getenv("DLAFORGE_TEST_HEADERS"))...) {
		t.Run(filepath.Base(include), func(t *testing.T) {
			// The headers' own warnings are not ours.
			flags := []string{"-c", "-Wall", "-Wextra", "-Werror", "-isystem", include}
			if err := trt.Compile(t.Context(), include, filepath.Join(t.TempDir(), "shim.o"), flags...); err != nil {
				t.Error(err)
			}
		})
	}
}

// JetPack keeps TensorRT in the multiarch folders, and its library does not load without the DLA's compiler.
func TestJetPacksLayout(t *testing.T) {
	root := t.TempDir()
	lib, include := filepath.Join(root, "lib/aarch64-linux-gnu"), filepath.Join(root, "include/aarch64-linux-gnu")
	script := `set -e; mkdir -p "$1" "${2%/*}"; ln -s "$3" "$2"; cd "$1"
		c++ -shared -o libnvdla_compiler.so -x c /dev/null
		c++ -shared -o libnvinfer.so.10.3.0 -x c /dev/null -Wl,--no-as-needed -L. -lnvdla_compiler
		mv libnvdla_compiler.so libnvonnxparser.so.10; ln -s libnvinfer.so.10.3.0 libnvinfer.so.10`
	if said, err := exec.Command("sh", "-c", script, "sh", lib, include, testenv.Tool(t, "tensorrt-headers/10.16")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	install, err := trt.Find(root)
	if err != nil || install.Include != include || filepath.Base(install.Core) != "libnvinfer.so.10.3.0" {
		t.Fatalf("found %+v, %v", install, err)
	}
	_, err = trt.Native().Open(trt.Libraries{Core: install.Core, Parser: install.Parser})
	if fault.ExitCode(err) != fault.CodeMissing || !strings.Contains(err.Error(), "apt install nvidia-l4t-dla-compiler") {
		t.Errorf("got %v", err)
	}
}

func TestProgressOfNestedPhases(t *testing.T) {
	got := trt.Fractions("start 2 Build engine", "start 2 Time layers", "step 0 Time layers", "finish 0 Time layers",
		"step 0 Build engine", "step 7 unknown", "", "step 1 Build engine")
	if want := []float64{0.25, 0.5, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func touch(t *testing.T, root string, names ...string) {
	for _, name := range names {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFindInJetPackLayout(t *testing.T) {
	root := t.TempDir()
	if _, err := trt.Find(root); fault.ExitCode(err) != fault.CodeMissing {
		t.Fatalf("an empty folder gives %v", err)
	}
	lib := "lib/aarch64-linux-gnu/"
	touch(t, root, lib+"libnvinfer.so.8.6.2", lib+"libnvinfer.so.10.3.0", lib+"libnvonnxparser.so.10.3.0")
	install, err := trt.Find(root)
	if err != nil || filepath.Base(install.Core) != "libnvinfer.so.10.3.0" {
		t.Fatalf("found %+v, %v", install, err)
	}
	cache := t.TempDir()
	if _, err := install.Libraries(t.Context(), cache, nil); err == nil || !strings.Contains(err.Error(), "no headers") {
		t.Errorf("without headers: %v", err)
	}
	shim, _ := install.ShimPath(cache)
	touch(t, "", shim)
	if _, err := install.Libraries(t.Context(), cache, nil); err != nil {
		t.Errorf("a compiled shim needs no headers, yet: %v", err)
	}
}

func TestHeadersOfAnotherVersion(t *testing.T) {
	o := trttest.Options(t)
	root := t.TempDir()
	for name, target := range map[string]string{"lib": filepath.Join(o.Root, "lib"), "include": testenv.Tool(t, "tensorrt-headers/11.1")} {
		if err := os.Symlink(target, filepath.Join(root, name)); err != nil {
			t.Fatal(err)
		}
	}
	o.Root, o.CacheDir = root, t.TempDir()
	_, err := trt.Probe(t.Context(), o)
	if fault.ExitCode(err) != fault.CodeMissing || !strings.Contains(err.Error(), "does not fit") {
		t.Errorf("got %v", err)
	}
	if left, _ := os.ReadDir(filepath.Join(o.CacheDir, "shim")); len(left) > 0 {
		t.Errorf("the useless shim stayed in the cache: %v", left)
	}
}
