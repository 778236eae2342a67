#include "engine/task.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "engine/host.h"
#include "engine/lease.h"
#include "engine/table.h"
#include "engine/tables.h"

void client_release(struct client *client)
{
    if (--client->references > 0)
        return;
    tables_forget(client);
    munmap(client->arena, sizeof(*client->arena));
    close(client->socket);
    free(client);
}

struct task *task_create(struct client *client, const struct ps_request *request)
{
    struct task *task = host_allocate(sizeof(*task));

    task->request = *request;
    task->reply.slot = request->slot;
    task->reply.device = request->device;
    task->client = client;
    task->program = client->program;
    task->file = storage_file_retain(client->file);
    client->references++;
    if (task->program)
        task->program->references++;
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
    for (uint32_t i = 0; i < task->table_count; i++)
        table_release(task->tables[i]);
    for (uint32_t i = 0; i < task->lease_count; i++)
        lease_release(task->leases[i]);
    task->reply.status = (uint8_t)status;
    client->slot_busy[task->request.slot] = false;

    /* The socket has room for a reply in every slot. If one is lost, the backend must not wait. */
    if (ps_send(client->socket, &task->reply, sizeof(task->reply), -1) < 0)
        shutdown(client->socket, SHUT_RDWR);
    client_release(client);
    free(task);
}
