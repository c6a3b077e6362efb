/* This library is loaded into the endpoint with LD_PRELOAD, and injects the fault that -DFAULT names.
 * SLOW_CLIENT and SLOW_SERVER add 1 ms of CPU time to each connection. FAILING breaks every 20th one. */
#define _GNU_SOURCE
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SLOW_CLIENT, SLOW_SERVER, FAILING };

static long long thread_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void spin_for_1_ms(void)
{
    for (long long end = thread_cpu_ns() + 1000000; thread_cpu_ns() < end;) {
    }
}

int connect(int socket, const struct sockaddr *address, socklen_t length)
{
    if (FAULT == SLOW_CLIENT) {
        spin_for_1_ms();
    }
    return syscall(SYS_connect, socket, address, length);
}

int accept4(int listener, struct sockaddr *address, socklen_t *length, int flags)
{
    static _Atomic unsigned accepted;
    int socket = syscall(SYS_accept4, listener, address, length, flags);
    if (FAULT == SLOW_SERVER) {
        spin_for_1_ms();
    }
    if (FAULT == FAILING && ++accepted % 20 == 0) {
        shutdown(socket, SHUT_RDWR);
    }
    return socket;
}
