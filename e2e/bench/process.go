// Child processes, and what Linux says that they cost.

package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// patience bounds every wait.
const patience = 10 * time.Minute

type process struct {
	pid      int
	stopping atomic.Bool
	ended    chan struct{}
}

// start runs a program with its output in the scratch folder. The run fails if it ends before it is stopped.
func start(program string, arguments ...string) *process {
	log := must(os.Create(filepath.Join(scratch, filepath.Base(program)+".log")))
	defer log.Close()
	command := exec.Command(program, arguments...)
	command.Stdout, command.Stderr = log, log
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(command.Start())
	p := &process{pid: command.Process.Pid, ended: make(chan struct{})}
	go func() {
		err := command.Wait()
		require(p.stopping.Load(), "%s ended: %v", program, err)
		close(p.ended)
	}()
	return p
}

func (p *process) signal(signal syscall.Signal) {
	p.stopping.Store(true)
	check(syscall.Kill(p.pid, signal))
	<-p.ended
}

func (p *process) kill() { p.signal(syscall.SIGKILL) }

// cpu is the user and system time of all its threads so far.
func (p *process) cpu() time.Duration {
	var spent unix.Timespec
	// The clock that clock_getcpuclockid(3) returns.
	check(unix.ClockGettime(int32(^p.pid<<3|2), &spent))
	return time.Duration(spent.Nano())
}

func (p *process) threadCPU(name string) (total time.Duration) {
	for _, task := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*", p.pid))) {
		if comm, _ := os.ReadFile(task + "/comm"); string(comm) == name+"\n" {
			must(fmt.Sscan(string(must(os.ReadFile(task+"/schedstat"))), &total))
		}
	}
	require(total > 0, "there is no thread %s", name)
	return total
}

// settle waits until the process has used less than 2% of a core for a while.
func (p *process) settle() {
	const window = 100 * time.Millisecond
	await("a process to come to rest", func() bool {
		before := p.cpu()
		time.Sleep(window)
		return p.cpu()-before < window/50
	})
}

// cost is the CPU time that an action takes from the process, with all that follows from it.
func (p *process) cost(action func()) time.Duration {
	before := p.cpu()
	action()
	p.settle()
	return p.cpu() - before
}

func (p *process) residentKiB() int { return p.status("VmRSS:") }

func (p *process) peakKiB() int { return p.status("VmHWM:") }

func (p *process) status(field string) (value int) {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid)))), field)
	must(fmt.Sscan(rest, &value))
	return value
}

// output runs a program to its end.
func output(program string, arguments ...string) string {
	command := exec.Command(program, arguments...)
	command.Stderr = os.Stderr
	return string(must(command.Output()))
}

func await(what string, holds func() bool) {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		require(time.Now().Before(deadline), "waited in vain for %s", what)
	}
}

func awaitReady(url string) {
	await(url, func() bool {
		response, err := http.Get(url)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

func get(url string) string {
	response := must(http.Get(url))
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func timed(action func()) time.Duration {
	started := time.Now()
	action()
	return time.Since(started)
}

// save replaces a file in the scratch folder at once, and returns its path.
func save(name, content string) string {
	draft, path := filepath.Join(scratch, "draft"), filepath.Join(scratch, name)
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(draft, []byte(content), 0o600))
	check(os.Rename(draft, path))
	return path
}
