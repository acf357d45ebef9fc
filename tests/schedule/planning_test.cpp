#include "muster/planning.hpp"

#include <rapidcheck.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "schedule/budget.hpp"
#include "schedule/chooser.hpp"
#include "schedule/rates.hpp"
#include "support/errors.hpp"

namespace muster::schedule {
namespace {

using ::testing::ElementsAre;

constexpr std::uint64_t gibibyte = std::uint64_t{1} << 30U;

TEST(Budget, LeavesRoomForOthers) {
    EXPECT_EQ(budget_of(80 * gibibyte), 56 * gibibyte);
    EXPECT_EQ(budget_of(gibibyte * 3 / 2), gibibyte);
    EXPECT_EQ(budget_of(gibibyte), gibibyte / 2);
    EXPECT_EQ(budget_of(1000), 500U);
    EXPECT_EQ(budget_of(80 * gibibyte, gibibyte), gibibyte);
    EXPECT_EQ(budget_of(UINT64_MAX), 12912720851596686130U);
}

TEST(PlanBatch, TellsAnEmptyPlanFromNone) {
    EXPECT_EQ(plan_batch(0, {}, 5, 0), BatchPlan());
    EXPECT_EQ(plan_batch(1, {}), std::nullopt);
    EXPECT_EQ(plan_batch(1, {{"a"}}, 0, 0), std::nullopt);
    EXPECT_EQ(plan_batch(1, {{"a", 1, 109}, {"b", 1, 5}, {"c", 0}}, 100, 10), std::nullopt);
}

TEST(PlanBatch, MemoryLimitsTheChunksAndNotTheTotal) {
    EXPECT_EQ(plan_batch(1000, {{"a"}, {"b"}}), (BatchPlan{{"a", {{0, 500}}}, {"b", {{500, 1000}}}}));
    EXPECT_EQ(plan_batch(12, {{"slow", 1}, {"fast", 3, 139}, {"idle", 1e-9}}, 100, 10),
              (BatchPlan{{"fast", {{0, 3}, {3, 6}, {6, 9}}}, {"slow", {{9, 12}}}}));
}

TEST(PlanBatch, IsExactAtTheLargestSizesAndRefusesNonsense) {
    EXPECT_EQ(plan_batch(INT64_MAX - 1, {{"a", 1e308}, {"b", 1e308}}),
              (BatchPlan{{"a", {{0, INT64_MAX / 2}}}, {"b", {{INT64_MAX / 2, INT64_MAX - 1}}}}));
    EXPECT_THAT([] { plan_batch(-1, {}); }, testing::is_refused("-1 items"));
    EXPECT_THAT([] { plan_batch(1, {{"a", NAN}}); }, testing::is_refused("the rate of 'a'"));
    EXPECT_THAT([] { plan_batch(1, {{"a"}, {"a"}}); }, testing::is_refused("twice"));
    EXPECT_THAT([] { plan_batch(INT64_MAX, {{"a", 1, 1}}); }, testing::is_refused("chunks"));
}

TEST(PlanBatch, KeepsItsRulesForAnyDevices) {
    EXPECT_TRUE(rc::check([] {
        const auto any = [](int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); };
        const int64_t items = any(1, 3000);
        const int64_t fixed = any(0, 500);
        const int64_t item_bytes = any(1, 200);
        std::vector<PlanDevice> devices;
        std::map<std::string, std::pair<double, int64_t>> fit;  // rate and capacity
        double total = 0;
        for (int count = any(0, 6); count > 0; --count) {
            const int64_t budget = any(0, 3000);
            const PlanDevice& device =
                devices.emplace_back(std::to_string(count), std::exp(any(-40, 40) / 10.0), budget);
            if (budget < fixed + item_bytes) continue;
            fit[device.key] = {device.rate, (budget - fixed) / item_bytes};
            total += device.rate;
        }
        const auto plan = plan_batch(items, devices, fixed, item_bytes);
        RC_ASSERT(plan.has_value() == !fit.empty());
        if (!plan) return;
        RC_ASSERT_FALSE(plan != plan_batch(items, devices, fixed, item_bytes));

        int64_t next = 0;
        double last_rate = HUGE_VAL;
        for (const PlanShare& share : *plan) {
            const auto [rate, capacity] = fit.at(share.key);
            fit.erase(share.key);
            const int64_t first = next;
            for (const ItemRange& chunk : share.chunks) {
                RC_ASSERT(chunk.begin == next && chunk.size() > 0 && chunk.size() <= capacity);
                next = chunk.end;
            }
            RC_ASSERT(next > first && rate <= last_rate);
            RC_ASSERT(std::abs(static_cast<double>(next - first) - static_cast<double>(items) * rate / total) < 1);
            last_rate = rate;
        }
        RC_ASSERT(next == items);
        for (const auto& idle : fit) RC_ASSERT(static_cast<double>(items) * idle.second.first / total < 1);
    }));
}

constexpr Rates host{.f32 = 1e11, .f64 = 5e10, .upload = 2e10, .download = 2e10, .launch = 1e-7};
constexpr Rates card{.f32 = 1e13, .upload = 1e10, .download = 5e9, .launch = 1e-5};

TEST(Cost, IsLatencyPlusTransfersPlusWork) {
    EXPECT_DOUBLE_EQ(predicted_seconds(card, 2e10, DType::f16, move_seconds(3e7, nullptr, &card)), 1e-5 + 3e-3 + 2e-3);
    EXPECT_DOUBLE_EQ(move_seconds(1e7, &card, &card), 2e-3 + 1e-3);
    EXPECT_DOUBLE_EQ(predicted_seconds(host, 1e8, DType::f64, 0), 1e-7 + 2e-3);
    EXPECT_EQ(predicted_seconds(card, 1, DType::f64, 0), HUGE_VAL);
}

TEST(Cost, BreaksEvenWhereTheProductRepaysItsTransfers) {
    // 2 n^3 (1e-11 - 1e-13) = 9.9e-6 + n^2 (8e-10 + 8e-10) at n = 117.2
    EXPECT_EQ(break_even_size(card, host), 118);
    EXPECT_EQ(break_even_size(host, card), std::nullopt);
}

class Choosing : public ::testing::Test {
protected:
    /// The first is the host, and each takes this long for the whole request.
    Request request(const std::vector<double>& seconds, int64_t items = 1) {
        Request result{.items = items, .may_split = items > 1};
        for (size_t i = 0; i < seconds.size(); ++i) {
            result.candidates.push_back(
                {&infos[i], i == 0, seconds[i], {1e-5, seconds[i] / static_cast<double>(items)}});
        }
        return result;
    }

    /// The routes of some requests in a row, while each route truly takes this long.
    std::vector<std::string> routes(const Request& asked, const std::map<std::string, double>& truth, int count) {
        std::vector<std::string> taken;
        while (std::ssize(taken) < count) {
            const Choice choice = chooser.choose(asked);
            chooser.observe(choice, asked.work, truth.at(choice.route));
            taken.push_back(choice.route);
        }
        return taken;
    }

    const std::vector<hal::DeviceInfo> infos{{"cpu", "host"}, {"a", "card"}, {"b", "card"}, {"c", "other"}};
    Chooser chooser;
};

TEST_F(Choosing, NothingIsOffloadedWhereTheHostIsAsSoon) {
    EXPECT_EQ(chooser.choose(request({1, 1})).route, "cpu");
    EXPECT_EQ(chooser.choose(request({1, 0.99})).route, "a");
    EXPECT_THAT(equally_best(request({1, 0.99, 1.01}).candidates), ElementsAre(1));
}

TEST_F(Choosing, SmallRequestsRotateOverEqualsUnlessOneHoldsTheData) {
    Request asked = request({9, 1, 1.2, 1.2});
    EXPECT_THAT(routes(asked, {{"a", 1}, {"b", 1.2}}, 4), ElementsAre("a", "b", "a", "b"));
    asked.candidates[1].holds_the_data = true;
    EXPECT_THAT(equally_best(asked.candidates), ElementsAre(1));
}

TEST_F(Choosing, SplitsOnlyAmongDevicesThatHelp) {
    EXPECT_THAT(chooser.choose(request({4, 1, 1, 400}, 1000)).candidates, ::testing::UnorderedElementsAre(0, 1, 2));
    EXPECT_THAT(chooser.choose(request({20, 1}, 4)).candidates, ElementsAre(1));
    EXPECT_THAT(chooser.choose(request({1e-4, 1e-4}, 100)).candidates, ElementsAre(0));
}

TEST_F(Choosing, NamedDevicesEachGetAShareOfALargeBatch) {
    Request asked = request({1, 1000}, 8);
    asked.is_named = true;
    EXPECT_TRUE(chooser.choose(asked).is_guaranteed);
    asked.items = 7;
    EXPECT_EQ(chooser.choose(asked).route, "cpu");
}

TEST_F(Choosing, ObservedTimesCorrectThePredictionButOneStallDoesNot) {
    const Request asked = request({1, 0.1});
    EXPECT_THAT(routes(asked, {{"a", 50}}, 1), ElementsAre("a"));
    EXPECT_THAT(routes(asked, {{"a", 0.1}}, 3), ::testing::Each("a"));
    EXPECT_THAT(routes(asked, {{"a", 3}, {"cpu", 1}}, 4), ElementsAre("a", "a", "cpu", "cpu"));

    const auto later = routes(asked, {{"a", 3}, {"cpu", 1}}, 1000);
    EXPECT_EQ(std::ranges::count(later, "a"), 10) << "tried twice after 12 s, 48 s, 192 s and then every 300 s";
    EXPECT_EQ(routes(asked, {{"a", 0.1}, {"cpu", 1}}, 400).back(), "a");
}

TEST_F(Choosing, AFewSomewhatSlowRunsDoNotUnseatARouteThatIsUsuallyQuicker) {
    const Request asked = request({7, 5});
    EXPECT_EQ(routes(asked, {{"a", 10}, {"cpu", 7}}, 10).back(), "cpu");
    EXPECT_THAT(routes(asked, {{"a", 10}, {"cpu", 12}}, 3), ::testing::Each("cpu"));
    EXPECT_THAT(routes(asked, {{"a", 10}, {"cpu", 7}}, 9), ::testing::Each("cpu"));

    EXPECT_EQ(routes(asked, {{"a", 10}, {"cpu", 12}}, 7).back(), "a");
    EXPECT_EQ(routes(asked, {{"a", 10}, {"cpu", 7}}, 7).back(), "cpu") << "it is soon tried again";
}

TEST_F(Choosing, ASplitThatDoesNotPayIsGivenUp) {
    EXPECT_THAT(routes(request({1, 2}, 100), {{"", 1.2}, {"cpu", 1}}, 4), ElementsAre("", "", "cpu", "cpu"));
}

TEST_F(Choosing, AnAcceleratorIsStartedOnceItWouldHaveRepaidThat) {
    Request asked = request({1, 0.5});
    asked.candidates[1].startup = 1.4;
    EXPECT_THAT(routes(asked, {{"cpu", 1}, {"a", 0.5}}, 3), ElementsAre("cpu", "cpu", "a"));
}

TEST_F(Choosing, EndsNearTheBetterDeviceHoweverWrongThePrediction) {
    for (const double host_error : {0.6, 1.0, 3.0}) {
        for (const double card_error : {1.0, 1.5, 10.0}) {
            for (double predicted = 0.05; predicted < 20; predicted *= 1.3) {
                chooser = {};
                const std::map<std::string, double> truth{{"cpu", host_error}, {"a", predicted * card_error}};
                EXPECT_EQ(truth.at(routes(request({1, predicted}), truth, 10).back()),
                          std::min(truth.at("cpu"), truth.at("a")));
            }
        }
    }
}

}  // namespace
}  // namespace muster::schedule
