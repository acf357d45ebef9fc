/* A model over images and tensor files. This header belongs to the library muster_image.
 * <muster/muster.h> has the rules that all functions keep. */
#pragma once

#include "muster/c/sessions.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Zero in any field but the size asks for its default. */
typedef struct muster_file_options {
    size_t size;
    const char* const* files; /* images, folders of them, and .npy, .npz or .safetensors files */
    int file_count;
    const char* const* input_names; /* for each file the input that it feeds, or NULL to go by the tensors' names */
    const char* preprocess;         /* "imagenet", "unit" or the path of a preprocessor_config.json */
    int batch_size;
    const muster_stop_options* stop;
} muster_file_options;

/* As `muster run` does it: the outputs of all batches are joined, and images that cannot be read are left out. */
MUSTER_API muster_error* muster_run_files(const muster_model* model, const muster_file_options* options,
                                          muster_results** out);

typedef int32_t muster_file_list;
enum {
    MUSTER_FILES_IMAGES,  /* the image of each row */
    MUSTER_FILES_SKIPPED, /* why each of the others was left out */
    MUSTER_FILES_NOTES
};

/* The texts live as long as the results do. */
MUSTER_API muster_error* muster_results_text_count(const muster_results* results, muster_file_list list, int* out);
MUSTER_API muster_error* muster_results_text(const muster_results* results, muster_file_list list, int index,
                                             const char** out);

#ifdef __cplusplus
}
#endif
