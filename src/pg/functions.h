/*
 * The allow-list: the types that a device can hold, and the built-in functions that it computes
 * exactly. Functions are matched by OID, so a user's function of the same name is never taken.
 */
#ifndef PENSTOCK_PG_FUNCTIONS_H
#define PENSTOCK_PG_FUNCTIONS_H

#include "postgres.h"

#include "protocol/operators.h"

typedef enum CollationNeed {
    COLLATION_ANY,
    COLLATION_DETERMINISTIC, /* equal only if the bytes are */
    COLLATION_BYTEWISE,      /* ordered as the bytes are */
} CollationNeed;

typedef struct Compiler Compiler;
typedef struct Call Call;
typedef void CallCompiler(Compiler *compiler, const Call *call, int dst);

/*
 * If the operator has more arguments than the function, an integer among them is `omitted`, and a
 * string is the session's time zone.
 */
typedef struct DeviceFunction {
    Oid oid;
    uint8 opcode; /* PS_OP_NONE for a cast that leaves the register as it is */
    uint8 imm;
    uint8 collation;
    bool reads_characters; /* which needs UTF-8 or an encoding of single bytes */
    uint8 prepare[2];      /* an operator that is first applied to each argument, or PS_OP_NONE */
    int64 omitted;
    CallCompiler *compile; /* if the code depends on the arguments */
} DeviceFunction;

const DeviceFunction *device_function(Oid function);

/* The class in which a stored value of the type is loaded, or PS_NONE. */
enum ps_class device_class(Oid type);

#endif
