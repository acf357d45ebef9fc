/* Draws a seven, and asks the digits model what it sees.
 *
 *     cc -std=c99 run_model.c $(pkg-config --cflags --libs muster) -o run_model && ./run_model digits/digits.onnx
 */

#include <muster/muster.h>
#include <stdio.h>
#include <stdlib.h>

static void check(muster_error* error) {
    if (error == NULL) return;
    fprintf(stderr, "%s\n", muster_error_message(error));
    muster_error_free(error);
    exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
    if (argc != 2) {
        fputs("usage: run_model digits.onnx\n", stderr);
        return 2;
    }
    muster_model* model = NULL;
    check(muster_model_load(argv[1], NULL, &model));

    float pixels[8][8] = {{0, 1, 1, 1, 1, 1, 1, 0}};
    for (int row = 1; row < 8; ++row) pixels[row][5 - row / 2] = pixels[row][6 - row / 2] = 1;
    const int64_t shape[] = {1, 1, 8, 8};
    muster_tensor* image = NULL;
    check(muster_tensor_from_host(pixels, MUSTER_F32, shape, 4, &image));

    const muster_tensor* inputs[] = {image};
    muster_tensor* output = NULL;
    float logits[10];
    check(muster_model_run(model, inputs, 1, &output, 1));
    check(muster_tensor_read(output, logits, sizeof logits));

    int best = 0;
    for (int digit = 1; digit < 10; ++digit) best = logits[digit] > logits[best] ? digit : best;
    printf("%d\n", best);

    muster_tensor_free(output);
    muster_tensor_free(image);
    muster_model_free(model);
    return EXIT_SUCCESS;
}
