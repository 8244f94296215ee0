package collective_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/collective"
	"github.com/weft-gpu/weft/internal/ranktest"
)

func eachMPI(t *testing.T, test func(t *testing.T, l ranktest.Launcher)) {
	on := func(find func(*testing.T) ranktest.Launcher) func(*testing.T) {
		return func(t *testing.T) {
			l := find(t)
			l.Env = append(l.Env, "WEFT_DEVICE=cpu")
			test(t, l)
		}
	}
	together(t, map[string]func(*testing.T){"OpenMPI": on(ranktest.OpenMPI), "MPICH": on(ranktest.MPICH)})
}

func TestOnMPI(t *testing.T) {
	eachMPI(t, func(t *testing.T, l ranktest.Launcher) {
		l.Each(t, []int{2, 4}, func(t *testing.T, g *collective.Group) {
			suite(t, g)
			if !panicsOnNil() {
				t.Error("a nil pointer did not panic")
			}
			if _, err := collective.Join(t.Context()); err == nil || !strings.Contains(err.Error(), "joined before") {
				t.Errorf("a second Join gave %v", err)
			}
		})
	})
}

// panicsOnNil crashes if MPI has kept its own handler of SIGSEGV.
func panicsOnNil() (panicked bool) {
	defer func() { panicked = recover() != nil }()
	return *nowhere
}

var nowhere *bool

func TestThreeRanks(t *testing.T) { ranktest.Each(t, []int{3}, suite) }

// TestOnGPUs has the ranks share the GPU, if there is only one.
func TestOnGPUs(t *testing.T) {
	if !ranktest.OnGPU() {
		t.Skip("it needs a GPU")
	}
	ranktest.Each(t, []int{2, 4}, suite)
	scene := func(name, timeout, text string, env ...string) func(*testing.T) {
		return func(t *testing.T) {
			wantFailure(t, launch(t, ranktest.Plain(), nil, append(env, sceneVariable+"="+name, "WEFT_TIMEOUT="+timeout)...), text)
		}
	}
	together(t, map[string]func(*testing.T){
		"killed": scene("killed", "20s", "rank 0 stops"),
		"failed": scene("failed", "20s", "rank 0 stops"),
		"absent": scene("absent", "2s", "waiting for the other ranks to join"),
	})
	together(t, map[string]func(*testing.T){ // these need the watchdog
		"killed later": scene("killed", "15s", "rank 0 stops", connectedVariable+"=1"),
		"late":         scene("late", "15s", "a collective operation timed out", connectedVariable+"=1"),
	})
}

func TestHugeCount(t *testing.T) {
	if os.Getenv("WEFT_HUGE") == "" {
		t.Skip("it takes 7 GB of memory: set WEFT_HUGE=1")
	}
	ranktest.Each(t, []int{2}, func(t *testing.T, g *collective.Group) {
		const n = 1<<31 + 5
		r := newRank(t, g)
		x := weft.Make[uint8](r.s, n)
		last := x.Slice(n-1, n)
		weft.CopyIn(r.s, last, []uint8{uint8(3 + r.me)})
		collective.Broadcast(r.s, g, x, 1)
		collective.AllReduce(r.s, g, x, x, collective.Sum)
		want(r, last, []uint8{8}, "the last element")
	})
}

func TestRankMisbehaves(t *testing.T) {
	const patience = "WEFT_TEST_PATIENCE=300ms"
	// This shell stays until both ranks have ended, or mpirun would end the job before the slower could tell why.
	shelter := []string{"sh", "-c", `"$0"; status=$?; : > "$ENDED/$PMI_RANK$OMPI_COMM_WORLD_RANK"
		until [ -e "$ENDED/0" ] && [ -e "$ENDED/1" ] || [ ! -d "$ENDED" ]; do sleep 0.1; done; sleep 0.1; exit $status`}
	eachMPI(t, func(t *testing.T, l ranktest.Launcher) {
		scene := func(check func(*testing.T, *exec.Cmd, ...string), name, setting string, parts ...string) func(*testing.T) {
			return func(t *testing.T) {
				check(t, launch(t, l, shelter, sceneVariable+"="+name, setting, "ENDED="+t.TempDir()), parts...)
			}
		}
		together(t, map[string]func(*testing.T){
			"stalled": scene(wantLastWords, "stalled", patience, "rank 0 stops (timeout true)", "program_test.go:", "AllReduce on rank 0: timed out after 300ms waiting for rank 1"),
			"absent":  scene(wantLastWords, "absent", "WEFT_TIMEOUT=500ms", "(timeout true", "waiting for the other ranks to join"),
			"gone":    scene(wantFailure, "gone", "WEFT_TIMEOUT=1m", "failed (timeout false", "rank 1 has closed its group"),
			"failed":  scene(wantFailure, "failed", "WEFT_TIMEOUT=1m", "its own failure", "rank 0 stops", "rank 1 has closed its group"),
			"longer":  scene(wantFailure, "longer", "WEFT_TIMEOUT=1m", "rank 1 sent more than this rank expects", "rank 0 sent less"),
			"killed":  scene(wantLastWords, "killed", patience, "rank 0 stops", "rank 1"),
		})
	})
}

func TestWrongLibrary(t *testing.T) {
	var library string
	for _, dir := range []string{"../lib", "../lib/*-linux-gnu"} {
		if found, _ := filepath.Glob(filepath.Join(filepath.Dir(ranktest.OpenMPI(t).Program), dir, "libmpi.so.40")); found != nil {
			library = found[0]
		}
	}
	if library == "" {
		t.Skip("Open MPI's library is not beside its mpirun")
	}
	wantFailure(t, alone(t, "PMI_SIZE=2", "PMI_RANK=0", "WEFT_MPI_LIB="+library), "is Open MPI, and the launcher needs MPICH", "apt install mpich")
	// Without its launcher, MPI makes a world of one.
	wantFailure(t, alone(t, "OMPI_COMM_WORLD_SIZE=2", "OMPI_COMM_WORLD_RANK=0", "WEFT_MPI_LIB="+library, "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self",
		"OMPI_MCA_ess_singleton_isolated=1", "HOME="+t.TempDir(), "PATH=/usr/bin:/bin"), "the launcher started 2 ranks", "finds 1")
}

// namespaceScript runs in network and mount namespaces of its own, with second ones at the other end of a veth pair. mpirun
// starts rank 1 there, by a stand-in for ssh.
const namespaceScript = `set -e
PATH=$PATH:/usr/sbin:/sbin
mount -t sysfs sysfs /sys # where UCX looks for interfaces
unshare --net --mount sleep 120 &
export FAR=$!
trap 'kill $FAR' EXIT
until [ "$(cat /proc/$FAR/comm || echo sleep)" = sleep ]; do sleep 0.01; done
ip link add near type veth peer name far netns $FAR
ip address add 192.0.2.1/24 dev near
ip link set near up
ip link set lo up
nsenter -t $FAR -n -m sh -ec 'mount -t sysfs sysfs /sys; ip address add 192.0.2.2/24 dev far; ip link set far up; ip link set lo up'
until ip link show near | grep -q 'state UP' && nsenter -t $FAR -n ip link show far | grep -q 'state UP'; do sleep 0.01; done
"$@"
awk '$1 == "near:" && $2 > 1000000 && $10 > 1000000 { print "megabytes crossed in both directions" }' /proc/$$/net/dev`

func TestAcrossNetworkNamespaces(t *testing.T) {
	if ranktest.InRank() {
		ranktest.Each(t, []int{2}, suite)
		return
	}
	l := ranktest.MPICH(t)
	isolate := []string{"unshare", "--net", "--mount"}
	if os.Geteuid() != 0 {
		isolate = append(isolate, "--user", "--map-root-user")
	}
	probe := append(isolate[1:], "sh", "-c", "PATH=$PATH:/usr/sbin:/sbin; ip link add near type veth peer name far && mount -t sysfs sysfs /sys")
	if out, err := exec.CommandContext(t.Context(), isolate[0], probe...).CombinedOutput(); err != nil {
		if strings.Contains(string(out), "not found") && os.Getenv("CI") == "true" {
			t.Fatalf("it needs iproute2: %s", out)
		}
		t.Skipf("this system makes no network namespaces with a veth pair: %v: %s", err, out)
	}
	remoteShell := filepath.Join(t.TempDir(), "enter")
	must(t, os.WriteFile(remoteShell, []byte("#!/bin/sh\nshift\nexec nsenter -t $FAR -n -m sh -c \"$*\"\n"), 0o700))

	flags := []string{"-launcher", "rsh", "-launcher-exec", remoteShell, "-localhost", "192.0.2.1", "-hosts", "192.0.2.1,192.0.2.2"}
	cmd := l.Command(t, 2, append(flags, ranktest.Again(t)...)...)
	cmd.Env = append(cmd.Env, "WEFT_RANKTEST="+t.Name()+"/2_ranks", "WEFT_DEVICE=cpu", "UCX_TLS=self,tcp")
	cmd.Args = append(append(isolate, "sh", "-c", namespaceScript, "sh"), cmd.Args...)
	cmd.Path, cmd.Err = exec.LookPath(isolate[0])
	if out := wantSuccess(t, cmd, "megabytes crossed in both directions"); !t.Failed() && strings.Count(out, "ranktest: passed") != 2 {
		t.Errorf("not both ranks passed:\n%s", out)
	}
}
