/* Preloaded into the engine, this stalls a read from a table, or a worker as it replies. */
#include <sys/socket.h>
#include <sys/syscall.h>

#include "fault.h"

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
ssize_t pread(int fd, void *buffer, size_t bytes, off_t offset)
{
    fault("pread");
    return syscall(SYS_pread64, fd, buffer, bytes, offset);
}

ssize_t sendmsg(int socket, const struct msghdr *message, int flags)
{
    if (gettid() != getpid())
        fault("sendmsg");
    return syscall(SYS_sendmsg, socket, message, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
