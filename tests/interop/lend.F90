! As lend.c, for every Fortran call. Built with `use mpi`, and with F08 defined for `use mpi_f08`.
#ifdef F08
#define HANDLE(kind) type(kind)
#define STATUSES(name, count) type(MPI_Status) :: name(count)
#define FIRST(name) name(1)
#else
#define HANDLE(kind) integer
#define STATUSES(name, count) integer :: name(MPI_STATUS_SIZE, count)
#define FIRST(name) name(:, 1)
#endif
#define W MPI_COMM_WORLD
#define I MPI_INTEGER

module lending
    use claims
#ifdef F08
    use mpi_f08
#else
    use mpi
#endif
    use omp_lib
    implicit none
    integer :: rank, error, step = 0
    integer, volatile :: got(2)
    integer, parameter :: ones(2) = [1, 1], starts(2) = [0, 1], bytes(2) = [0, 4]

contains

    ! Check what rank 1 got from the last call, and have it lend its core in the next.
    subroutine next(expected)
        integer, intent(in) :: expected
        HANDLE(MPI_Request) :: barrier
        logical :: done
        integer :: threads
        if (error /= MPI_SUCCESS .or. (rank == 1 .and. got(1) /= expected)) then
            print *, 'step', step, 'got', got(1), 'and error', error
            error stop
        end if
        call MPI_Ibarrier(W, barrier, error)
        done = .false.
        do while (.not. done)
            call claim_yield()
            call MPI_Test(barrier, done, MPI_STATUS_IGNORE, error)
        end do
        step = step + 1
        got = -1
        threads = 1
        do while (rank == 0 .and. threads < 2)
            !$omp parallel
            !$omp master
            threads = omp_get_num_threads()
            !$omp end master
            !$omp end parallel
        end do
        error = -1
    end subroutine

    subroutine collectives(own)
        integer, intent(in) :: own(2)
        call MPI_Barrier(W, error); call next(-1)
        got = own
        call MPI_Bcast(got, 1, I, 0, W, error); call next(1)
        call MPI_Reduce(own, got, 1, I, MPI_SUM, 1, W, error); call next(12)
        got = own
        call MPI_Allreduce(MPI_IN_PLACE, got, 1, I, MPI_SUM, W, error); call next(12)
        call MPI_Scan(own, got, 1, I, MPI_SUM, W, error); call next(12)
        call MPI_Exscan(own, got, 1, I, MPI_SUM, W, error); call next(1)
        call MPI_Reduce_scatter(own, got, ones, I, MPI_SUM, W, error); call next(14)
        call MPI_Reduce_scatter_block(own, got, 1, I, MPI_SUM, W, error); call next(14)
        call MPI_Gather(own, 1, I, got, 1, I, 1, W, error); call next(1)
        call MPI_Gatherv(own, 1, I, got, ones, starts, I, 1, W, error); call next(1)
        call MPI_Scatter(own, 1, I, got, 1, I, 0, W, error); call next(2)
        call MPI_Scatterv(own, ones, starts, I, got, 1, I, 0, W, error); call next(2)
        call MPI_Allgather(own, 1, I, got, 1, I, W, error); call next(1)
        call MPI_Allgatherv(own, 1, I, got, ones, starts, I, W, error); call next(1)
        call MPI_Alltoall(own, 1, I, got, 1, I, W, error); call next(2)
        call MPI_Alltoallv(own, ones, starts, I, got, ones, starts, I, W, error); call next(2)
        call MPI_Alltoallw(own, ones, bytes, [I, I], &
                           got, ones, bytes, [I, I], W, error); call next(2)
    end subroutine

    subroutine messages(own)
        integer, intent(in) :: own(2)
        HANDLE(MPI_Request) :: requests(1)
        HANDLE(MPI_Message) :: message
        STATUSES(statuses, 1)
        integer :: way, count, indices(1)
        do way = 1, 7
            if (rank == 0) then
                call MPI_Send(own, 1, I, 1, way, W, error)
            else if (way <= 2) then
                if (way == 2) call MPI_Probe(0, way, W, FIRST(statuses), error)
                call MPI_Recv(got, 1, I, 0, way, W, FIRST(statuses), error)
            else if (way == 3) then
                call MPI_Mprobe(0, way, W, message, FIRST(statuses), error)
                call MPI_Mrecv(got, 1, I, message, FIRST(statuses), error)
            else
                call MPI_Irecv(got, 1, I, 0, way, W, requests(1), error)
                if (way == 4) call MPI_Wait(requests(1), FIRST(statuses), error)
                if (way == 5) call MPI_Waitall(1, requests, statuses, error)
                if (way == 6) call MPI_Waitany(1, requests, count, FIRST(statuses), error)
                if (way == 7) call MPI_Waitsome(1, requests, count, indices, statuses, error)
                if (way >= 6 .and. count /= 1) error stop 'the request was not named'
            end if
            call next(1)
        end do
        if (rank == 1) call MPI_Ssend(own, 1, I, 0, 0, W, error)
        if (rank == 0) call MPI_Recv(got, 1, I, 1, 0, W, MPI_STATUS_IGNORE, error)
        call next(-1)
        call MPI_Sendrecv(own, 1, I, 1 - rank, 0, got, 1, I, 1 - rank, 0, W, FIRST(statuses), error)
        call next(1)
    end subroutine

    subroutine run()
        got = 0
        call next(0)
        call collectives(10*rank + [1, 2])
        call messages(10*rank + [1, 2])
        call MPI_Barrier(W, error)
    end subroutine
end module

program lend
    use lending
    implicit none
    type(claim_t) :: claim
    integer :: provided
    call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, error)
    call MPI_Comm_rank(W, rank, error)
    if (claim_invade('corse(1)', claim) /= claim_invalid) error stop 'a typo passed'
    if (index(claim_error(), 'corse') == 0) error stop 'a typo was not named'
    call claim_check(claim_invade('elastic', claim))
    call claim_check(claim_infect(claim, run))
    call claim_check(claim_reinvade(claim, 'cores(1)'))
    if (claim_cores(claim) /= 1) error stop 'the claim did not shrink'
    call claim_check(claim_retreat(claim))
    call MPI_Finalize(error)
end program
