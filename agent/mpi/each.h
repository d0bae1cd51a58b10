/* Applies a macro to each parameter in a row of the table of calls. */
#pragma once

// clang-format off
/* EACH(f, (a, b), (c, d)) is f(a, b), f(c, d), for up to 13 pairs. With none it is f##_NONE. */
#define EACH(f, ...) EACH_PICK(__VA_OPT__(__VA_ARGS__,) \
    13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, )(f, __VA_ARGS__)
#define EACH_PICK(...) EACH_NTH(__VA_ARGS__)
#define EACH_NTH(a, b, c, d, e, f, g, h, i, j, k, l, m, n, ...) EACH_##n
#define EACH_0(f, ...) f##_NONE
#define EACH_1(f, pair) f pair
#define EACH_2(f, pair, ...) f pair, EACH_1(f, __VA_ARGS__)
#define EACH_3(f, pair, ...) f pair, EACH_2(f, __VA_ARGS__)
#define EACH_4(f, pair, ...) f pair, EACH_3(f, __VA_ARGS__)
#define EACH_5(f, pair, ...) f pair, EACH_4(f, __VA_ARGS__)
#define EACH_6(f, pair, ...) f pair, EACH_5(f, __VA_ARGS__)
#define EACH_7(f, pair, ...) f pair, EACH_6(f, __VA_ARGS__)
#define EACH_8(f, pair, ...) f pair, EACH_7(f, __VA_ARGS__)
#define EACH_9(f, pair, ...) f pair, EACH_8(f, __VA_ARGS__)
#define EACH_10(f, pair, ...) f pair, EACH_9(f, __VA_ARGS__)
#define EACH_11(f, pair, ...) f pair, EACH_10(f, __VA_ARGS__)
#define EACH_12(f, pair, ...) f pair, EACH_11(f, __VA_ARGS__)
#define EACH_13(f, pair, ...) f pair, EACH_12(f, __VA_ARGS__)
// clang-format on

#define AS_PARAMETER(type, name) type name
#define AS_PARAMETER_NONE void
#define AS_ARGUMENT(type, name) name
#define AS_ARGUMENT_NONE
