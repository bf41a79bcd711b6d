/* app/cli/exit_code.h: what the commands return. Scripts rely on these numbers. */
#pragma once

enum exit_code {
    EXIT_ALL_READ = 0,
    EXIT_NOTHING_USABLE = 1,
    EXIT_WRONG_USAGE = 2,
    EXIT_DAMAGED = 3,
    EXIT_REGRESSION = 4
};
