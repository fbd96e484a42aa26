package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"bromure/detect/host"
)

var (
	// repoRoot holds go.mod.
	repoRoot string
	// binary is the bromure under test.
	binary string
	// sharedCache is every test's XDG_CACHE_HOME. It is kept between runs.
	sharedCache string
)

func TestMain(m *testing.M) {
	flag.DurationVar(&usualPatience, "patience", usualPatience, "how long to wait for each command or event")
	syscall.Umask(0o022)
	// Under nohup or in the background, commands would inherit these as ignored.
	for _, kind := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(kind) {
			signal.Notify(make(chan os.Signal, 1), kind)
		}
	}
	scratch, err := os.MkdirTemp("", "bromure-e2e-")
	if err == nil {
		err = locate(scratch)
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "e2e:", err)
	}
	os.RemoveAll(scratch)
	os.Exit(status)
}

func locate(scratch string) (err error) {
	if repoRoot, err = filepath.Abs("../../../.."); err != nil {
		return err
	}
	if sharedCache = fromRoot(os.Getenv("BROMURE_TEST_CACHE")); sharedCache == "" {
		caches, err := os.UserCacheDir()
		if err != nil {
			return fmt.Errorf("%w; set BROMURE_TEST_CACHE", err)
		}
		sharedCache = filepath.Join(caches, "bromure-test")
	}
	if binary = fromRoot(os.Getenv("BROMURE_TEST_BINARY")); binary != "" {
		return nil
	}
	binary = filepath.Join(scratch, "bromure")
	if err := build(nil, "make", "-s", "guest"); err != nil {
		return err
	}
	cgo := "CGO_ENABLED=0"
	if runtime.GOOS == "darwin" {
		cgo = "CGO_ENABLED=1" // for Virtualization.framework
	}
	return build([]string{cgo}, "go", "build", "-tags", "embedguest", "-o", binary, "./cmd/bromure")
}

func fromRoot(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(repoRoot, path)
}

// build runs a tool in the repository, with the developer's own environment.
func build(env []string, tool string, args ...string) error {
	cmd := exec.Command(tool, args...)
	cmd.Dir, cmd.Env = repoRoot, append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// packageSourceEnv is what it takes to reach this machine's package sources:
// their addresses without credentials, its proxy and its certificates.
var packageSourceEnv = sync.OnceValue(func() (env []string) {
	for _, name := range []string{
		"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
	} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	sources := host.PackageSources()
	for name, value := range map[string]string{"NPM_CONFIG_REGISTRY": sources.Npm.URL, "GOPROXY": sources.GoProxy, "GOSUMDB": sources.GoSumDB} {
		if value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
})

var warming struct {
	sync.Once
	failure string
}

// warmCache does the first run, which may have to build the image, so that no
// test's own run needs the network, takes minutes or prints progress.
func warmCache(t *testing.T) {
	t.Helper()
	warming.Do(func() {
		warming.failure = "the first run did not finish"
		w := emptyWorld(t)
		w.UsePackageSources()
		w.Patience = firstRunPatience
		if r := w.Bromure("run", "--", "true"); r.Status != 0 {
			warming.failure = r.String()
			return
		}
		warming.failure = ""
	})
	if warming.failure != "" {
		t.Fatalf("no VM starts on this machine: %s", warming.failure)
	}
}

// accelerator makes the tests behave the same with and without KVM.
func accelerator() string {
	if runtime.GOOS == "darwin" {
		return "auto"
	}
	return "tcg"
}
