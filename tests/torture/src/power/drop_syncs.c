/* Preloaded, this drops the syncs of every file and folder whose path holds PATTERN. */
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_dropped(int fd) {
    char link[32], path[PATH_MAX + 2];
    /* Agents save their own files with this program, and are not under test. */
    if (strcmp(program_invocation_short_name, "sync") == 0) return 0;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX);
    if (length < 0) return 0;
    strcpy(path + length, "/");
    return strstr(path, PATTERN) != NULL;
}

int fsync(int fd) { return is_dropped(fd) ? 0 : syscall(SYS_fsync, fd); }

int fdatasync(int fd) { return is_dropped(fd) ? 0 : syscall(SYS_fdatasync, fd); }
