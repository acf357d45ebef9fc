/* Finds the edges in a tiny image, with a convolution over the program's own memory.
 *
 *     cc -std=c99 conv.c $(pkg-config --cflags --libs muster) -o conv && ./conv */

#include <muster/muster.h>
#include <stdio.h>
#include <stdlib.h>

static void check(muster_error* error) {
    if (error == NULL) return;
    fprintf(stderr, "%s\n", muster_error_message(error));
    muster_error_free(error);
    exit(EXIT_FAILURE);
}

int main(void) {
    float pixels[4][6] = {{0, 0, 0, 1, 1, 1}, {0, 0, 0, 1, 1, 1}, {0, 0, 0, 1, 1, 1}, {0, 0, 0, 1, 1, 1}};
    const float sobel[3][3] = {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};
    const int64_t image_shape[] = {1, 1, 4, 6};
    const int64_t weight_shape[] = {1, 1, 3, 3};
    const int64_t ones[] = {1, 1};
    const int64_t zeros[] = {0, 0};

    muster_tensor* image = NULL;
    muster_tensor* weight = NULL;
    muster_tensor* edges = NULL;
    check(muster_tensor_wrap(pixels, MUSTER_F32, image_shape, NULL, 4, NULL, NULL, &image));
    check(muster_tensor_from_host(sobel, MUSTER_F32, weight_shape, 4, &weight));
    check(muster_conv2d(image, weight, NULL, ones, zeros, ones, 1, &edges));

    float result[2][4];
    check(muster_tensor_read(edges, result, sizeof result));
    for (int row = 0; row < 2; ++row) {
        printf("%g %g %g %g\n", result[row][0], result[row][1], result[row][2], result[row][3]);
    }

    muster_tensor_free(edges);
    muster_tensor_free(weight);
    muster_tensor_free(image);
    return EXIT_SUCCESS;
}
