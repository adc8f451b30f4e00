// Links with plugin.c.
void sweep(void);

int main(void)
{
    sweep();
    return 0;
}
