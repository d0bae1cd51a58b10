! Mistakes in Fortran, or with the argument "right" their twins. F08 chooses that module,
! and HEADER mpif.h.
program mistakes
#ifdef F08
  use mpi_f08
#define HANDLE(kind) type(kind)
#else
#ifndef HEADER
  use mpi
#endif
#define HANDLE(kind) integer
#endif
  implicit none
#ifdef HEADER
  include "mpif.h"
#endif
  character(len=8) :: word
  logical :: wrong
  integer :: rank, error
  integer, asynchronous, volatile :: a(8) = 1, b(8) = 2
  HANDLE(MPI_Request) :: request
  HANDLE(MPI_Datatype) :: triple

  call get_command_argument(1, word)
  wrong = word /= "right"
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)

  call MPI_Type_contiguous(3, MPI_INTEGER, triple, error)
  call MPI_Type_commit(triple, error)
  if (rank == 0) then
    call MPI_Isend(a, 1, triple, 1, 0, MPI_COMM_WORLD, request, error)
    if (wrong) a(3) = 5
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  else
    call MPI_Recv(b, 3, merge(MPI_REAL, MPI_INTEGER, wrong), 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  end if
  if (.not. wrong) call MPI_Type_free(triple, error)

  call MPI_Allreduce(MPI_IN_PLACE, a, 2, MPI_INTEGER, merge(MPI_MAX, MPI_SUM, wrong .and. rank == 1), &
                     MPI_COMM_WORLD, error)

  if (wrong .or. rank == 0) call MPI_Send(a, 1, MPI_INTEGER, 1 - rank, 1, MPI_COMM_WORLD, error)
  call MPI_Recv(b, 1, MPI_INTEGER, 1 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  if (.not. wrong .and. rank == 1) call MPI_Send(a, 1, MPI_INTEGER, 0, 1, MPI_COMM_WORLD, error)

  if (word == "fatal" .and. rank == 1) call MPI_Ssend(a, 1, MPI_INTEGER, 0, -7, MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program
