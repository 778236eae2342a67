/* The validators and the transport. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fixture.h"
#include "protocol/message.h"

#define assert_refused(change, reason)                                               \
    do {                                                                             \
        struct sample_program program = sample_program();                            \
        program.change;                                                              \
        const char *problem = ps_program_validate(&program.header, sizeof(program)); \
        assert_string_equal(problem ? problem : "accepted", reason);                 \
    } while (0)

static void program_layout_is_checked(void **state)
{
    (void)state;
    assert_refused(header.utf8 = 1, "accepted");
    assert_refused(header.bytes--, "wrong program size");
    assert_refused(header.constant_count = UINT32_MAX, "section outside the program");
    assert_refused(header.instructions_offset += 4, "section outside the program");
    assert_refused(header.output_columns[1] = 3, "wrong number of output columns");
    assert_refused(attributes[0].length = 0, "bad attribute length");
    assert_refused(attributes[0].align_mask = 2, "bad attribute alignment");
    assert_refused(attributes[1].missing_bytes = 999, "missing value outside the program");
    assert_refused(constants[0].aux = 9, "constant outside the program");
    assert_refused(constants[0].bits = -1, "constant outside the program");
}

static void an_integer_never_becomes_an_address(void **state)
{
    (void)state;
    assert_refused(instructions[0].count = PS_INT, "bad column");
    assert_refused(instructions[0].count = PS_NONE, "argument of the wrong class");
    assert_refused(constants[0].value_class = PS_INT, "argument of the wrong class");
    assert_refused(instructions[2].args[1] = 5, "argument of the wrong class");
    assert_refused(instructions[2].args[1] = PS_REGISTERS, "register out of range");
    assert_refused(instructions[2].opcode = PS_OPCODE_COUNT, "unknown opcode");
    assert_refused(instructions[2].opcode = PS_OP_COALESCE, "bad stage");
    assert_refused(instructions[2] =
                       ((struct ps_instruction){.opcode = PS_OP_IN_BYTES, .count = 2}),
                   "bad set");
}

static void requests_are_checked(void **state)
{
    struct ps_request request = {.page_count = PS_CHUNK_PAGES, .slot = PS_ARENA_SLOTS - 1};

    (void)state;
    assert_null(ps_request_validate(&request));
    request.sources[PS_CHUNK_PAGES - 1] = PS_SOURCE_UNREAD;
    assert_string_equal(ps_request_validate(&request), "unknown page source");
    request.page_count++;
    assert_string_equal(ps_request_validate(&request), "page count out of range");
    request.slot++;
    assert_string_equal(ps_request_validate(&request), "slot out of range");
}

static void block_numbers_do_not_wrap(void **state)
{
    struct ps_request request = {.type = PS_REQUEST_LOOKUP,
                                 .first_block = UINT32_MAX - 1,
                                 .page_count = 1,
                                 .cache.piece_blocks = 1};

    (void)state;
    assert_null(ps_request_validate(&request));
    request.page_count = 3;
    assert_string_equal(ps_request_validate(&request), "bad pieces");
}

/* With no keys, a table of groups starts with one record. */
static void a_table_of_groups_has_room_for_one(void **state)
{
    struct ps_request request = {.type = PS_REQUEST_SHAPE, .table.shape.is_grouped = true};

    (void)state;
    assert_string_equal(ps_request_validate(&request), "bad table shape");
    request.table.shape.record_capacity = 1;
    assert_null(ps_request_validate(&request));
}

static void messages_carry_descriptors_and_keep_their_size(void **state)
{
    int sockets[2];
    int sent = 42;
    int received = 0;
    int fd;

    (void)state;
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), 0);
    assert_int_equal(ps_receive(sockets[1], &received, sizeof(received), &fd), -EAGAIN);

    assert_int_equal(ps_send(sockets[0], &sent, sizeof(sent), STDERR_FILENO), 0);
    assert_int_equal(ps_receive(sockets[1], &received, sizeof(received), &fd), 0);
    assert_int_equal(received, sent);
    assert_int_equal(close(fd), 0);

    assert_int_equal(ps_send(sockets[0], &sent, 2, STDERR_FILENO), 0);
    assert_int_equal(ps_receive(sockets[1], &received, sizeof(received), &fd), -EBADMSG);
    assert_int_equal(fd, -1);

    close(sockets[0]);
    assert_int_equal(ps_receive(sockets[1], &received, sizeof(received), &fd), -EPIPE);
    close(sockets[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(program_layout_is_checked),
        cmocka_unit_test(an_integer_never_becomes_an_address),
        cmocka_unit_test(requests_are_checked),
        cmocka_unit_test(block_numbers_do_not_wrap),
        cmocka_unit_test(a_table_of_groups_has_room_for_one),
        cmocka_unit_test(messages_carry_descriptors_and_keep_their_size),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
