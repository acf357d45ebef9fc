#include "capi/boundary.hpp"

int muster_error_code(const muster_error* error) {
    return error != nullptr ? static_cast<int>(error->code) : MUSTER_OK;
}

const char* muster_error_message(const muster_error* error) { return error != nullptr ? error->message.c_str() : ""; }

void muster_error_free(muster_error* error) {
    if (error != nullptr && !error->is_spare) delete error;
}

muster_error* muster_cancel_token_create(muster_cancel_token** out) {
    return muster::capi::give(__func__, out, [] { return new muster_cancel_token; });
}

void muster_cancel(const muster_cancel_token* token) {
    if (token != nullptr) token->token.cancel();
}

int muster_is_cancelled(const muster_cancel_token* token) {
    return token != nullptr && token->token.is_cancelled() ? 1 : 0;
}

void muster_cancel_token_free(muster_cancel_token* token) { delete token; }
