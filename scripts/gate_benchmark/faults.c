/* Loaded into the endpoint, this gives it one fault: SLOW_CLIENT, SLOW_SERVER or FAILING. */
#define _GNU_SOURCE
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SLOW_CLIENT, SLOW_SERVER, FAILING };

static long long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void burn_a_millisecond(void)
{
    for (long long end = cpu_ns() + 1000000; cpu_ns() < end;) {
    }
}

int connect(int socket, const struct sockaddr *address, socklen_t length)
{
    if (FAULT == SLOW_CLIENT) {
        burn_a_millisecond();
    }
    return syscall(SYS_connect, socket, address, length);
}

int accept4(int listener, struct sockaddr *address, socklen_t *length, int flags)
{
    static _Atomic unsigned accepted;
    int socket = syscall(SYS_accept4, listener, address, length, flags);
    if (FAULT == SLOW_SERVER) {
        burn_a_millisecond();
    }
    if (FAULT == FAILING && ++accepted % 20 == 0) {
        shutdown(socket, SHUT_RDWR);
    }
    return socket;
}
