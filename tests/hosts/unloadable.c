/* A library that nothing else keeps loaded. */
void unloadable(void);

void unloadable(void)
{
}
