/* A library that keeps data for each thread, and never calls OpenMP. */
int count_call(void);

int count_call(void)
{
    static _Thread_local int calls;
    return ++calls;
}
