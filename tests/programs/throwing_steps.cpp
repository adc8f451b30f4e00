// Call number k makes 1000 k stores, and then throws out of its loop. Its handler makes more.
#include <stdexcept>

static volatile long cells[8000];
static volatile int calls = 6;

__attribute__((noinline)) void fill(int count)
{
    for (int i = 0; i < count; i++) cells[i] = i; // FILL
}

__attribute__((noinline)) void attempt(int k)
{
    for (int i = 0; i < calls + 1; i++) {
        if (i == k) throw std::runtime_error("enough");
        fill(1000);
    }
}

int main()
{
    for (int k = 1; k <= calls; k++) {
        try {
            attempt(k);
        } catch (const std::exception &) {
            fill(7);
        }
    }
}
