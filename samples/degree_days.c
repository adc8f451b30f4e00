// Growing degree days: the warmth above each crop's base temperature, summed for every weather station.
#include <stdio.h>

enum { DAYS = 3650, STATIONS = 1500, CROPS = 6 };

static float celsius[DAYS][STATIONS];

static void add_warmth(float base, float warmth[STATIONS])
{
    for (int station = 0; station < STATIONS; station++)
        for (int day = 0; day < DAYS; day++)
            warmth[station] += celsius[day][station] - base;
}

int main(void)
{
    for (int day = 0; day < DAYS; day++)
        for (int station = 0; station < STATIONS; station++)
            celsius[day][station] = 12 + (float)(day % 365) / 40 + (float)station / 300;

    for (int crop = 0; crop < CROPS; crop++) {
        float base = 2.0f * (float)crop, warmth[STATIONS] = {0};
        add_warmth(base, warmth);
        double sum = 0;
        for (int station = 0; station < STATIONS; station++) sum += warmth[station];
        printf("base %2.0f C: %.3f degree days\n", base, sum / STATIONS);
    }
    return 0;
}
