"""The words of a program, and of the scratch memory that one run of it uses."""

# A program's header. Each table is an address, followed by its number of rows.
ARGUMENTS, BINDINGS, CAPTURES, STAGES = 0, 2, 4, 6
BASE_COUNT, SAMPLE_STEPS, SAMPLE_TILE, SAMPLE_THREADS, FRAME_BYTES, SHARED_BYTES, KEEPS_GIL = range(8, 15)

# A row for an argument or a captured array. `OWNER` is the argument's type, or the very object.
KIND, OWNER, DTYPE, NDIM, SHAPE, STRIDES, ADDRESS, COPY, BYTES = range(9)
OBJECT_WORDS = 9
ARRAY, MAPPED_ARRAY, NUMBER, SAME_OBJECT = range(4)

# A stage runs its code once for each tile of its extent. The last tile steps back to be whole.
CODE, CODE_END, EXTENT, TILE, THREADS = range(5)
STAGE_WORDS = 5

# An instruction. Then come (reference, bytes per unit of the tile's start) for each operand, and
# (size, step of each operand) for each outer axis. The loop's own sizes and steps lie at two offsets.
LENGTH, FUNCTION, DATA, OPERANDS, OUTER_AXES, SIZES_AT, STEPS_AT = range(7)
INSTRUCTION_WORDS = 7
MOST_OPERANDS = MOST_AXES = 64

# A reference is a base's number in the high bits, and an offset from that base.
BASE_SHIFT = 48
OFFSET_MASK = (1 << BASE_SHIFT) - 1
ABSOLUTE, SHARED, PRIVATE, FLAGS, START, FIRST_ARGUMENT = range(6)

# Scratch memory starts with these words, and the bases of the call. Then come the shared buffers,
# and a frame for each thread: the start of its tile, its own bases, its private buffers.
STATUS, PROGRAM, STAGE, SAMPLES = range(4)
TICKET = 8  # on a cache line of its own
CONTROL_BYTES = 128

# What a run reports; the first two also for each sample of a batch.
OFF_PATH, OUT_OF_RANGE, CANCELLED, OTHER_ARGUMENTS, STALE = 1, 2, 4, 8, 16


def table_bytes(bases: int) -> int:
    """The room for a table of bases and one more word, in whole cache lines."""
    return (bases + 8) // 8 * 64
