// habits NAME [NUMBER]: an Arm NN program with one of the habits that a profiler could break. It never asks for
// profiling. What it prints, and its exit status, are the same every time.
#include <dirent.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <cassert>
#include <chrono>
#include <cstring>
#include <deque>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "chain.h"

using Habit = std::function<void()>;

int number;
armnn::IRuntimePtr runtime(nullptr, nullptr);
Chain* chain;

template <class T> void say(const char* what, T value) { std::cout << what << " " << value << std::endl; }

void in_threads(int count, std::function<void(int)> work) {
    std::vector<std::thread> threads;
    for (int index = 0; index < count; ++index) threads.emplace_back(work, index);
    for (auto& thread : threads) thread.join();
}

// The child's status. One that hangs is ended by its alarm.
int in_child(Habit work, void (*end)(int) = _exit) {
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        work();
        end(0);
    }
    int status;
    while (waitpid(child, &status, 0) < 0) {}
    return status;
}

void while_another_thread_infers(Habit work) {
    Chain other(*runtime);
    std::atomic<bool> done{false};
    std::thread thread([&] {
        while (!done) other.run(), usleep(50);
    });
    work();
    done = true;
    thread.join();
}

void close_descriptors() {
    for (int descriptor = 3; descriptor < 256; ++descriptor) close(descriptor);
}

int entries_in(const char* folder) {
    DIR* listing = opendir(folder);
    int count = 0;
    while (readdir(listing)) ++count;
    closedir(listing);
    return count;
}

long times_preempted() {
    rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

void short_lived_runtime() { Chain(*new_runtime()).run(3); }

// Calls `act` inside an inference, in the debug layer that follows step3.
void inside_a_layer(Habit act) {
    Chain watched(*runtime, 8, true);
    int calls = 0;
    runtime->RegisterDebugCallback(watched.id, [&](auto, unsigned, auto) {
        if (++calls == 9 * 20 + 5) act();
    });
    watched.run(30);
}

// A program can go on after any of these.
const std::map<std::string, Habit> PASSING{
    {"infer", [] { say("result", chain->run(100)); }},
    {"look_at_itself", [] {
         errno = 0;
         chain->run(5);
         say("errno", errno);
         say("descriptors", entries_in("/proc/self/fd"));
         std::ifstream status("/proc/self/status");
         for (std::string line; getline(status, line);) {
             if (line.find("SigBlk") == 0 || line.find("SigCgt") == 0) say("signals", line);
         }
     }},
    {"reload", [] {
         for (int load = 0; load < number; ++load) {
             Chain loaded(*runtime, 3 + load % 7);
             loaded.run(3);
             loaded.unload();
         }
     }},
    {"wait_for_sigterm", [] {
         sigset_t term;
         sigemptyset(&term);
         sigaddset(&term, SIGTERM);
         sigprocmask(SIG_BLOCK, &term, nullptr);
         kill(getpid(), SIGTERM);
         chain->run(50);
         say("signal", sigwaitinfo(&term, nullptr));
     }},
    {"fork_and_exit", [] { say("child", in_child([] { say("result", chain->run(20)); }, exit)); }},
    {"fork_new_runtime", [] { say("child", in_child(short_lived_runtime)); }},
    {"fork_workers", [] {
         for (int worker = 0; worker < number / 10; ++worker) say("child", in_child([] { chain->run(3); })), chain->run(2);
     }},
    {"spawn_while_inferring", [] {
         while_another_thread_infers([] {
             for (int child = 0; child < number / 10; ++child) say("child", in_child([] { execlp("true", "true", nullptr); }));
         });
     }},
    {"close_descriptors", [] { close_descriptors(), chain->run(20); }},
    {"reuse_for_socket", [] {
         close_descriptors();
         int pair[2];
         char bytes[64];
         say("pair", socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair));
         say("sent", write(pair[1], "mine", 4));
         usleep(300000);  // long enough for the library to look for its server again
         chain->run(20);
         say("foreign bytes", read(pair[1], bytes, sizeof bytes));
         say("own bytes", read(pair[0], bytes, sizeof bytes));
         close_descriptors();
     }},
    {"reuse_for_files", [] {
         close_descriptors();
         int in = open("/dev/zero", O_RDONLY), out = open("log", O_WRONLY | O_CREAT | O_TRUNC, 0600);
         char bytes[16];
         short_lived_runtime();
         say("descriptors", in * 100 + out);
         say("read", read(in, bytes, sizeof bytes));
         say("written before", lseek(out, 0, SEEK_CUR));
         say("written", write(out, "x", 1));
         close_descriptors();
     }},
    {"short_lived_threads", [] {
         while_another_thread_infers([] {
             for (int thread = 0; thread < number; ++thread) in_threads(1, [](int) { chain->run(2); });
         });
     }},
    {"many_threads", [] {
         std::deque<Chain> chains;
         for (int thread = 0; thread < number; ++thread) chains.emplace_back(*runtime, 10);
         in_threads(number, [&](int index) { chains[index].run(10); });
     }},
    {"timer", [] {
         struct sigaction interrupting {};
         interrupting.sa_handler = [](int) {};
         sigaction(SIGALRM, &interrupting, nullptr);
         itimerval often{{0, 200}, {0, 200}}, never{};
         setitimer(ITIMER_REAL, &often, nullptr);
         chain->run(1000);
         short_lived_runtime();
         setitimer(ITIMER_REAL, &never, nullptr);
         signal(SIGALRM, SIG_DFL);
     }},
    {"runtimes_in_turn", [] {
         for (int made = 0; made < number; ++made) short_lived_runtime();
     }},
    {"odd_name", [] { Chain(*runtime, 1, false, "réseau" + std::string(5000, 'x')).run(5); }},
    {"thousands_of_layers", [] { say("result", Chain(*runtime, 2000).run(3)); }},
};

const std::map<std::string, Habit> OTHERS{
    {"count_threads", [] { say("threads", entries_in("/proc/self/task") - 2); }},
    {"runtimes_at_once", [] {
         std::vector<armnn::IRuntimePtr> runtimes;
         for (int made = 0; made < number; ++made) Chain(*runtimes.emplace_back(new_runtime())).run(5);
     }},
    // Arm NN's registry of backends has no lock, so the program must have one.
    {"runtimes_in_threads", [] {
         static std::mutex registry;
         in_threads(4, [](int) {
             for (int made = 0; made < number / 10; ++made) {
                 std::unique_lock<std::mutex> lock(registry);
                 auto own = new_runtime();
                 Chain loaded(*own);
                 lock.unlock();
                 loaded.run(3);
                 lock.lock();
                 own.reset();
             }
         });
     }},
    {"lock_memory", [] {
         std::ifstream status("/proc/self/status");
         for (std::string line; getline(status, line);) {
             if (line.find("VmLck") == 0) say("locked over 60 MB", std::stol(line.substr(6)) > 60000);
         }
     }},
    {"lock_memory_late", [] {
         say("locking", mlockall(MCL_CURRENT | MCL_FUTURE));
         say("result", chain->run(100));
         std::ifstream status("/proc/self/status");
         for (std::string line; getline(status, line);) {
             if (line.find("RssShmem") == 0) say("over 8 MB shared", std::stol(line.substr(9)) > 8000);
         }
     }},
    {"vfork_then_crash", [] {
         if (vfork() == 0) _exit(0);
         raise(SIGKILL);
     }},
    {"limit_file_size", [] {}},
    {"daemon", [] {
         if (daemon(1, 1) != 0) abort();
         usleep(300000);
         say("result", chain->run(100));
     }},
    {"exec", [] { execlp("echo", "echo", "another program", nullptr); }},
    {"exec_itself", [] { execl("/proc/self/exe", "habits", "infer", nullptr); }},
    {"quick_exit", [] { quick_exit(3); }},
    {"_Exit", [] { _Exit(4); }},
    {"assert", [] { assert(number < 0); }},
    {"throw", [] { throw 1; }},
    {"crash_in_a_layer", [] { inside_a_layer([] { raise(SIGSEGV); }); }},
    {"killed_in_a_layer", [] { inside_a_layer([] { raise(SIGKILL); }); }},
    {"stop_in_a_layer", [] { inside_a_layer([] { say("stopped", 1), getchar(); }); }},
    {"exit_from_another_thread", [] {
         runtime.release();
         std::thread([] { usleep(20000), _exit(7); }).detach();
         while (true) chain->run(), usleep(10);
     }},
    {"exit_from_a_handler", [] {
         signal(SIGALRM, [](int) { _exit(5); });
         ualarm(10000, 0);
         chain->run(1 << 30);
     }},
    // Each line of its input is a number of inferences to run. It answers with the longest, in microseconds, of those
    // during which no other program took its core.
    {"obey", [] {
         Chain longer(*runtime, number);
         for (long times; std::cin >> times;) {
             std::chrono::steady_clock::duration longest{};
             for (; times > 0; --times) {
                 long before = times_preempted();
                 auto began = std::chrono::steady_clock::now();
                 longer.run();
                 auto took = std::chrono::steady_clock::now() - began;
                 if (times_preempted() == before) longest = std::max(longest, took);
             }
             say("longest", std::chrono::duration_cast<std::chrono::microseconds>(longest).count());
         }
     }},
    {"random", [] {
         std::mt19937 random(number);
         number = 20;
         for (int step = 0; step < 15; ++step) {
             auto habit = std::next(PASSING.begin(), random() % PASSING.size());
             say("habit", habit->first);
             habit->second();
         }
     }},
};

int main(int count, char** arguments) {
    std::string name = arguments[1];
    number = count > 2 ? atoi(arguments[2]) : 100;
    rlimit no_core{0, 0}, small{1 << 20, 1 << 20};
    setrlimit(RLIMIT_CORE, &no_core);
    if (name == "limit_file_size") setrlimit(RLIMIT_FSIZE, &small);
    if (name == "lock_memory") say("locking", mlockall(MCL_CURRENT | MCL_FUTURE));
    runtime = new_runtime();
    Chain first(*runtime);
    chain = &first;
    first.run(100);
    (PASSING.count(name) ? PASSING : OTHERS).at(name)();
    runtime.reset();
    say("ended", name);
}
