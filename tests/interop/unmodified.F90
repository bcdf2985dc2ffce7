! Two ranks on 4 cores that know nothing of Claims. Built for each of the three bindings.
program unmodified
    use omp_lib
#if BINDING == 8
    use mpi_f08
#elif BINDING == 90
    use mpi
#else
    include 'mpif.h'
#endif
    integer :: rank, error, threads, total(1), full
    double precision :: began
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    threads = 0
    full = 0
    do while (rank == 0 .and. full < 2) ! The first team is full without a loan.
        began = omp_get_wtime()
        !$omp parallel
        !$omp master
        threads = omp_get_num_threads()
        do while (omp_get_wtime() < began + 1e-4) ! A short region would not borrow.
        end do
        !$omp end master
        !$omp end parallel
        if (threads == 4) full = full + 1
    end do
    call MPI_Allreduce([threads], total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    if (total(1) /= 4 .or. error /= MPI_SUCCESS) error stop 'the sum is wrong'
    call MPI_Finalize(error)
end program
