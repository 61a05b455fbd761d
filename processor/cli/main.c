/* The process: its standard streams, its signals and its exit status. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/log.h"
#include "processor/cli/help.h"

enum exit_status {
    STATUS_DONE,
    STATUS_FAILED,
    STATUS_WRONG_CALL,
    STATUS_DIFFERENCE,
};

static atomic_bool interrupted;
static atomic_bool signalled;
static atomic_int output_failure; /* The errno of the first write that failed. */

/* Otherwise the next file opened would take a closed stream's number, and get its output. The
 * stand-in is opened the wrong way round, so that using it still fails. */
static bool occupy_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 &&
            open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY) != stream)
            return false;
    return true;
}

/* stdio forgets why a write failed, and a dry run must stop when nobody is reading. */
static ssize_t write_output(void *cookie, const char *bytes, size_t size)
{
    (void)cookie;
    size_t done = 0;
    while (done < size && !output_failure) {
        ssize_t written = write(STDOUT_FILENO, bytes + done, size - done);
        if (written >= 0) {
            done += (size_t)written;
        } else if (errno != EINTR) {
            output_failure = errno;
            interrupted = true;
        }
    }
    return (ssize_t)done;
}

static void die_of(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void on_stop_signal(int number)
{
    interrupted = true;
    if (atomic_exchange(&signalled, true))
        die_of(number);
}

static void catch_stop_signals(void)
{
    struct sigaction action = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static bool perform(struct call *call, struct error *err)
{
    call->out = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_output});
    if (!call->out)
        return error_system(err, errno, "open", "standard output");
    call->out_is_terminal = isatty(STDOUT_FILENO);
    call->interrupted = &interrupted;
    if (call->out_is_terminal)
        setvbuf(call->out, NULL, _IOLBF, 0);
    log_set_level((enum log_level)call_number(call, FLAG_LOG_LEVEL));

    bool done = true;
    if (call->kind == CALL_HELP) {
        help_print(call);
    } else if (call->kind == CALL_VERSION) {
        help_print_version(call->out);
    } else {
        if (call->command->stops_cleanly)
            catch_stop_signals();
        done = call->command->perform(call, err);
    }
    fclose(call->out);
    return done;
}

int main(int argc, char **argv)
{
    if (!occupy_closed_streams())
        return STATUS_FAILED;
    /* Both then show as failed writes, which can be reported and cleaned up after. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct call call;
    struct error err = {0};
    bool parsed = call_parse(&call, (const char *const *)argv + 1, (size_t)MAX(argc - 1, 0), &err);
    log_set_format((enum log_format)call_number(&call, FLAG_LOG_FORMAT));
    bool done = parsed && perform(&call, &err);
    call_free(&call);
    log_progress("");

    if (output_failure == EPIPE)
        die_of(SIGPIPE);
    if (output_failure) {
        done = error_set(&err, ERROR_FATAL, "output_failed", "cannot write to standard output: %s",
                         strerror(output_failure));
        error_hint(&err, "The output is incomplete. Send it somewhere that can take all of it.");
    }
    if (done)
        return STATUS_DONE;
    log_error(&err);
    if (error_is(&err, ERROR_DIFFERENCE_FOUND))
        return STATUS_DIFFERENCE;
    return err.class == ERROR_USAGE ? STATUS_WRONG_CALL : STATUS_FAILED;
}
