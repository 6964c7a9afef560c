// Starting processes, signalling them, and telling how they ended.
#include "agent.h"

enum { MOST_PROCESSES = 32, MOST_STRINGS = 65536, WNOHANG = 1, CANNOT_RUN = 127 };

static struct process {
    uint32_t number;
    int pid;  // 0 if this place is free
    int64_t started;
} processes[MOST_PROCESSES];

// ends[0] is for reading. A program that writes to a terminal sends each line at once, as it would for its user.
static int open_terminal(int ends[2], const struct start* request) {
    enum : unsigned { TIOCSPTLCK = 0x40045431, TIOCGPTN = 0x80045430, TIOCSWINSZ = 0x5414, TCGETS = 0x5401, TCSETS = 0x5402 };
    char path[32] = "/dev/pts/";
    uint32_t unlocked = 0, index = 0, settings[16];
    uint16_t size[4] = {request->rows, request->columns};
    if ((ends[0] = open_file("/dev/ptmx", O_RDWR)) < 0) return ends[0];
    sys(ioctl, ends[0], TIOCSPTLCK, &unlocked);
    long result = sys(ioctl, ends[0], TIOCGPTN, &index);
    write_number(path + strlen(path), index);
    if (result < 0 || (ends[1] = open_file(path, O_RDWR)) < 0) {
        sys(close, ends[0]);
        return -ENOSYS;
    }
    sys(ioctl, ends[1], TIOCSWINSZ, size);
    sys(ioctl, ends[1], TCGETS, settings);
    settings[1] = 0;  // output is left as it is, since the user's terminal will add the carriage returns
    return sys(ioctl, ends[1], TCSETS, settings);
}

// Returns the process's end.
static int open_output(uint32_t number, bool as_terminal, const struct start* request) {
    int ends[2];
    if ((!as_terminal || open_terminal(ends, request) < 0) && sys(pipe2, ends, O_CLOEXEC) < 0) return -EMFILE;
    sys(fcntl, ends[0], F_SETFL, O_NONBLOCK);
    if (new_channel(PROCESS_OUTPUT, number, ends[0])) return ends[1];
    sys(close, ends[0]);
    sys(close, ends[1]);
    return -EMFILE;
}

static int open_input(uint32_t number, bool wanted) {
    int ends[2];
    if (sys(pipe2, ends, O_CLOEXEC) < 0) return -EMFILE;
    if (!wanted || !new_channel(PROCESS_INPUT, number, ends[1])) sys(close, ends[1]);
    return ends[0];
}

// In the child. It returns only with an error.
static int become_command(const struct start* request, const int files[3], char* text, size_t size) {
    enum { PR_SET_PDEATHSIG = 1, SIG_SETMASK = 2 };
    static const uint64_t default_action[4], no_signals;
    static char* strings[MOST_STRINGS];
    // The folder, the program, the arguments and the environment, with a null after each of the two lists.
    size_t count = 0, first_variable = 2 + request->argument_count + 1;
    for (char* each = text; each < text + size; each += strlen(each) + 1) {
        if (count + 3 > MOST_STRINGS) return -E2BIG;
        strings[count++] = each;
        if (count + 1 == first_variable) ++count;
    }
    sys(setsid, 0);
    sys(prctl, PR_SET_PDEATHSIG, SIGKILL);
    for (int signal = 1; signal <= LAST_SIGNAL; ++signal) sys(rt_sigaction, signal, default_action, NULL, sizeof no_signals);
    sys(rt_sigprocmask, SIG_SETMASK, &no_signals, NULL, sizeof no_signals);
    for (int file = 0; file < 3; ++file) sys(dup3, files[file], file, 0);
    uint8_t any_core = 0;
    for (size_t i = 0; i < sizeof request->cores; ++i) any_core |= request->cores[i];
    long result = any_core ? sys(sched_setaffinity, 0, sizeof request->cores, request->cores) : 0;
    if (result == 0 && *strings[0]) result = sys(chdir, strings[0]);
    return result < 0 ? result : sys(execve, strings[1], strings + 2, strings + first_variable);
}

// Returns the pid, once the program has been loaded.
static int launch(const struct start* request, const int files[3], char* strings, size_t size) {
    int report[2], error = 0;
    if (files[0] < 0 || files[1] < 0 || files[2] < 0 || sys(pipe2, report, O_CLOEXEC) < 0) return -EMFILE;
    int pid = fork_process();
    if (pid == 0) {
        error = become_command(request, files, strings, size);
        sys(write, report[1], &error, sizeof error);
        exit_now(CANNOT_RUN);
    }
    sys(close, report[1]);
    sys(read, report[0], &error, sizeof error);
    sys(close, report[0]);
    return error ? error : pid;
}

int start_process(uint32_t number, const struct start* request, char* strings, size_t size) {
    struct process* process = processes;
    while (process->pid)
        if (++process == processes + MOST_PROCESSES) return -EAGAIN;
    bool joined = request->flags & ERRORS_JOIN_OUTPUT;
    int files[3];
    files[0] = open_input(number, request->flags & WITH_INPUT);
    files[1] = open_output(number + 1, request->flags & OUTPUT_IS_TERMINAL, request);
    files[2] = joined ? files[1] : open_output(number + 2, request->flags & ERRORS_ARE_TERMINAL, request);
    int64_t started = read_clock(CLOCK_MONOTONIC);
    int pid = launch(request, files, strings, size);
    for (int i = 0; i < (joined ? 2 : 3); ++i) sys(close, files[i]);
    if (pid > 0) *process = (struct process){number, pid, started};
    return pid;
}

struct sweep {
    int signal, found;
};

static void signal_if_child(const char* name, void* context) {
    enum { P_PID = 1, WEXITED = 4, WNOWAIT = 0x1000000 };
    struct sweep* sweep = context;
    uint64_t information[16];
    int pid = 0;
    for (; *name >= '0' && *name <= '9'; ++name) pid = pid * 10 + *name - '0';
    if (!pid || sys(waitid, P_PID, pid, information, WEXITED | WNOHANG | WNOWAIT, NULL) < 0) return;
    ++sweep->found;
    // With its own children, if it leads them.
    if (sys(kill, -pid, sweep->signal) < 0) sys(kill, pid, sweep->signal);
}

// The agent adopts orphans, so whatever its processes leave behind becomes its own child.
int signal_everything(int number) {
    struct sweep sweep = {number, 0};
    reap_processes();
    for_each_name("/proc", signal_if_child, &sweep);
    if (sweep.found) return sweep.found;
    for (struct process* each = processes; each < processes + MOST_PROCESSES; ++each)  // there may be no /proc
        sweep.found += each->pid && sys(kill, -each->pid, number) == 0;
    return sweep.found;
}

int signal_process(const struct signal* request) {
    if (request->scope == ALL_THAT_WAS_STARTED) return signal_everything(request->number);
    for (struct process* each = processes; each < processes + MOST_PROCESSES; ++each)
        if (each->pid && each->number == request->process)
            return sys(kill, request->scope == ITS_GROUP ? -each->pid : each->pid, request->number) == 0;
    return 0;
}

void reap_processes(void) {
    struct {
        long user[2], system[2], peak_kilobytes, others[13];
    } usage;
    int status;
    for (int pid; (pid = sys(wait4, -1, &status, WNOHANG, &usage)) > 0;) {
        for (struct process* each = processes; each < processes + MOST_PROCESSES; ++each) {
            if (each->pid != pid) continue;
            uint64_t cpu_us = (usage.user[0] + usage.system[0]) * 1000000ll + usage.user[1] + usage.system[1];
            struct exited exited = {status, read_clock(CLOCK_MONOTONIC) - each->started, cpu_us, usage.peak_kilobytes};
            send_frame(EXITED, each->number, &exited, sizeof exited);
            send_soon();
            each->pid = 0;
        }
    }
}
