#include "engine/task.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "engine/host.h"

struct program *program_copy(const void *bytes, size_t size, const char **problem)
{
    static _Atomic uint64_t last_id;
    struct program *program = host_allocate(sizeof(*program) + size + PS_READ_SLACK);

    memcpy(program->code, bytes, size);
    *problem = ps_program_validate(program->code, size);
    if (*problem) {
        free(program);
        return NULL;
    }
    program->references = 1;
    program->id = ++last_id;
    return program;
}

void program_release(struct program *program)
{
    if (program && --program->references == 0)
        free(program);
}

void client_release(struct client *client)
{
    if (--client->references > 0)
        return;
    munmap(client->arena, sizeof(*client->arena));
    close(client->socket);
    free(client);
}

struct task *task_create(struct client *client, const struct ps_request *request)
{
    struct task *task = host_allocate(sizeof(*task));

    task->request = *request;
    task->reply.slot = request->slot;
    task->client = client;
    task->program = client->program;
    task->file = storage_file_retain(client->file);
    client->references++;
    client->program->references++;
    return task;
}

struct ps_slot *task_slot(const struct task *task)
{
    return &task->client->arena->slots[task->request.slot];
}

void task_finish(struct task *task, enum ps_reply_status status)
{
    struct client *client = task->client;

    program_release(task->program);
    storage_file_release(task->file);
    task->reply.status = (uint8_t)status;
    client->slot_busy[task->request.slot] = false;

    /* The socket has room for a reply in every slot. If one is lost, the backend must not wait. */
    if (ps_send(client->socket, &task->reply, sizeof(task->reply), -1) < 0)
        shutdown(client->socket, SHUT_RDWR);
    client_release(client);
    free(task);
}
