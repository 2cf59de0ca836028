// Valid MPI calls that some of Open MPI's algorithms, or its look-up of rules, get wrong.
// Usage: awkward_collectives [CALL]. The status is 1 if a result was wrong.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { count = 1024 };

static int rank, ranks;
/// A block of `count` elements for each rank, and one block.
static int *all, *own;
/// Associative but not commutative: a reduction gives the elements of rank 0, or of the last rank.
static MPI_Op keep_first, keep_last;

static void copy_left(void* left, void* right, int* length, MPI_Datatype* type) {
  (void)type;
  memcpy(right, left, sizeof(int) * (size_t)*length);
}

static void leave_right(void* left, void* right, int* length, MPI_Datatype* type) {
  (void)left, (void)right, (void)length, (void)type;
}

static void fill(int* values, int length, int first) {
  for (int i = 0; i < length; ++i) values[i] = first + i;
}

static int differs(const int* values, int length, int first) {
  for (int i = 0; i < length; ++i) {
    if (values[i] != first + i) return 1;
  }
  return 0;
}

// MPI ignores the send count and type off the root of a scatter, and wherever a call is in place.

static int scatter(void) {
  fill(all, count * ranks, 0);
  MPI_Scatter(all, rank == 0 ? count : 0, MPI_INT, own, count, MPI_INT, 0, MPI_COMM_WORLD);
  return differs(own, count, rank * count);
}

static int gather(void) {
  fill(all, count, rank * count);
  MPI_Gather(rank == 0 ? MPI_IN_PLACE : all, rank == 0 ? 0 : count, MPI_INT, all, count, MPI_INT, 0,
             MPI_COMM_WORLD);
  return rank == 0 && differs(all, count * ranks, 0);
}

static int all_gather(void) {
  fill(all + rank * count, count, rank * count);
  MPI_Allgather(MPI_IN_PLACE, rank == 0 ? 0 : count, MPI_INT, all, count, MPI_INT, MPI_COMM_WORLD);
  return differs(all, count * ranks, 0);
}

static int alltoall(void) {
  for (int peer = 0; peer < ranks; ++peer) fill(all + peer * count, count, rank * count);
  MPI_Alltoall(MPI_IN_PLACE, 0, NULL, all, count, MPI_INT, MPI_COMM_WORLD);
  return differs(all, count * ranks, 0);
}

/// The root describes the same data with another type.
static int broadcast(void) {
  MPI_Datatype block;
  MPI_Type_contiguous(count, MPI_INT, &block);
  MPI_Type_commit(&block);
  fill(own, count, rank * count);
  MPI_Bcast(own, rank == 0 ? 1 : count, rank == 0 ? block : MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Type_free(&block);
  return differs(own, count, 0);
}

static int all_reduce(void) {
  fill(own, count, rank * count);
  MPI_Allreduce(own, all, count, MPI_INT, keep_first, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, own, count, MPI_INT, keep_last, MPI_COMM_WORLD);
  return differs(all, count, 0) || differs(own, count, (ranks - 1) * count);
}

static int reduce(void) {
  int is_wrong = 0;
  for (int root = 0; root < ranks; ++root) {
    fill(own, count, rank * count);
    MPI_Reduce(own, all, count, MPI_INT, keep_first, root, MPI_COMM_WORLD);
    MPI_Reduce(rank == root ? MPI_IN_PLACE : own, own, count, MPI_INT, keep_last, root,
               MPI_COMM_WORLD);
    if (rank == root) is_wrong = differs(all, count, 0) || differs(own, count, (ranks - 1) * count);
  }
  return is_wrong;
}

static int reduce_scatter(void) {
  fill(all, count * ranks, rank);
  MPI_Reduce_scatter_block(all, own, count, MPI_INT, keep_first, MPI_COMM_WORLD);
  MPI_Reduce_scatter_block(MPI_IN_PLACE, all, count, MPI_INT, keep_last, MPI_COMM_WORLD);
  return differs(own, count, rank * count) || differs(all, count, rank * count + ranks - 1);
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    int (*is_wrong)(void);
  } calls[] = {{"scatter", scatter},       {"gather", gather},
               {"all_gather", all_gather}, {"alltoall", alltoall},
               {"broadcast", broadcast},   {"all_reduce", all_reduce},
               {"reduce", reduce},         {"reduce_scatter", reduce_scatter}};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Op_create(copy_left, 0, &keep_first);
  MPI_Op_create(leave_right, 0, &keep_last);
  all = calloc((size_t)ranks * count, sizeof(int));
  own = calloc(count, sizeof(int));
  int status = 0;
  for (size_t i = 0; i < sizeof calls / sizeof *calls; ++i) {
    if (argc > 1 && strcmp(argv[1], calls[i].name) != 0) continue;
    const int is_wrong = calls[i].is_wrong();
    printf("%s is %s on rank %d\n", calls[i].name, is_wrong ? "wrong" : "right", rank);
    status |= is_wrong;
  }
  MPI_Finalize();
  return status;
}
