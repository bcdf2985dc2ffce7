! The Fortran part of a C program. It makes only a call that libclaims-mpi defines.
integer(c_int) function count_ranks() bind(c)
    use iso_c_binding
    use mpi
    integer :: error
    call MPI_Allreduce(1, count_ranks, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
end function
