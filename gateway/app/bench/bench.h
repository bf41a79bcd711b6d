/* app/bench/bench.h: `profgate bench`, which replays recordings as many JVMs. */
#pragma once

int bench_command(int argc, char **argv);
