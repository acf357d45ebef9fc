#include "capi/handles.hpp"
#include "support/temporary_folder.hpp"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// A decoder with no past, whose next token is the last one plus one, modulo 4.
std::string counting_model() {
    const Floats rows{0, 9, 0, 0, 0, 0, 9, 0, 0, 0, 0, 9, 9, 0, 0, 0};
    const std::string bytes(reinterpret_cast<const char*>(rows.data()), rows.size() * sizeof(float));
    const std::string table = "\x08\x04\x08\x04\x10\x01" + field(8, "table") + field(9, bytes);
    const std::string node = field(1, "table") + field(1, "input_ids") + field(2, "logits") + field(4, "Gather");
    const std::string input = field(1, "input_ids") + field(2, field(1, "\x08\x07"));
    const std::string graph = field(1, node) + field(5, table) + field(11, input) + field(12, field(1, "logits"));
    return "\x08\x08" + field(7, graph) + field(8, "\x10\x11");
}

class CGeneration : public ::testing::Test {
protected:
    CGeneration() {
        folder_.write("model.onnx", counting_model());
        folder_.write("generation_config.json", R"({"eos_token_id": 3})");
        const muster_model_options options{sizeof options, "cpu"};
        ok(muster_generator_load(folder_.path().c_str(), &options, &generator));
    }
    ~CGeneration() override { muster_generator_free(generator); }

    muster_generator* generator = nullptr;

private:
    TemporaryFolder folder_;
};

Sizes tokens_of(muster_generation* generation, muster_finish_reason reason) {
    Sizes tokens;
    for (int64_t token = 0; tokens.size() < 20; tokens.push_back(token)) {
        ok(muster_generation_next(generation, &token));
        if (token < 0) break;
    }
    muster_generation_report report{sizeof report};
    ok(muster_generation_get_report(generation, &report));
    EXPECT_EQ(report.finish_reason, reason);
    EXPECT_EQ(report.new_tokens, std::ssize(tokens));
    EXPECT_THAT(report.notes, HasSubstr("has no past"));
    muster_generation_free(generation);
    return tokens;
}

TEST_F(CGeneration, FollowsTheConfigOrItsOptionsAndOutlivesItsGenerator) {
    const int64_t prompt[] = {2, 0};
    const int64_t five = 5;
    const muster_tokens none{};
    const muster_generate_options options{.size = sizeof options, .max_new_tokens = &five, .stop_tokens = &none};
    muster_generation* plain = nullptr;
    muster_generation* longer = nullptr;
    ok(muster_generate(generator, prompt, 2, nullptr, &plain));
    ok(muster_generate(generator, prompt, 2, &options, &longer));
    muster_generator_free(std::exchange(generator, nullptr));
    EXPECT_THAT(tokens_of(plain, MUSTER_FINISHED_AT_STOP), ElementsAre(1, 2));
    EXPECT_THAT(tokens_of(longer, MUSTER_FINISHED_AT_LENGTH), ElementsAre(1, 2, 3, 0, 1));
}

TEST_F(CGeneration, GivesATensorForEachPromptOfABatch) {
    const int64_t ids[] = {3, 2};
    const muster_tokens prompts[] = {{ids, 1}, {ids, 2}};
    muster_tensor* answers[2] = {};
    ok(muster_generate_batch(generator, prompts, 2, nullptr, answers));
    const Handle first(answers[0], muster_tensor_free);
    const Handle second(answers[1], muster_tensor_free);
    int64_t tokens[3] = {};
    ok(muster_tensor_read(first.get(), tokens, sizeof tokens));
    EXPECT_THAT(tokens, ElementsAre(0, 1, 2));
    EXPECT_THAT(shape_of(second), ElementsAre(0));
}

TEST_F(CGeneration, RefusesBadArguments) {
    const int64_t prompt = 1;
    const double chance = 2;
    const muster_generate_options options{.size = sizeof options, .top_p = &chance};
    muster_generation* generation = nullptr;
    fails(muster_generate(generator, nullptr, 0, nullptr, &generation), "the prompt is empty");
    fails(muster_generate(generator, nullptr, 1, nullptr, &generation), "prompt is null");
    fails(muster_generate(nullptr, &prompt, 1, nullptr, &generation), "generator is null");
    fails(muster_generate(generator, &prompt, 1, &options, &generation), "top_p must be from 0 to 1");
    fails(muster_generate_batch(generator, nullptr, 1, nullptr, nullptr), "is null");
    fails(muster_generator_load(nullptr, nullptr, &generator), "path is null");
}

}  // namespace
}  // namespace muster::testing
