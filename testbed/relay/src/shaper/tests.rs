//! These tests check the shaper against arithmetic, and against a queue that is simulated tick by tick.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

pub const MS: u64 = 1_000_000;
/// This frame takes 1 ms to serialise at the 1 Mbit/s of the tests' shaper.
pub const MILLISECOND_FRAME: [u8; 125] = [0; 125];

pub fn independent_loss(probability: f64) -> LossProbabilities {
    LossProbabilities {
        after_delivery: probability,
        after_loss: probability,
        starts_with_loss: probability == 1.0,
    }
}

/// Returns a shaper with 10 ms of delay and 1 Mbit/s, as changed by `edit`. Its jitter table has two entries,
/// so each frame is either early or late by the whole of `jitter_ns`.
pub fn shaper_with(edit: impl FnOnce(&mut LinkShape)) -> Shaper {
    let mut shape = LinkShape {
        delay_ns: 10 * MS,
        jitter_ns: 0,
        jitter_distribution: String::new(),
        rate_bps: NonZeroU64::new(1_000_000).unwrap(),
        trace: None,
        trace_offset_ns: 0,
        loss: independent_loss(0.0),
        queue_packets: usize::MAX,
        seed: 1,
    };
    edit(&mut shape);
    let rate = Rate::Constant(shape.rate_bps);
    Shaper::new(shape, rate, [-8192, 8192].into())
}

/// Returns, for each of 100,000 frames, whether a shaper with this loss model and seed loses it.
fn draw_losses(loss: LossProbabilities, seed: u64) -> Vec<bool> {
    let mut shaper = shaper_with(|shape| (shape.loss, shape.seed) = (loss, seed));
    (0..100_000).map(|_| shaper.enqueue(&[], 0, 0) == EnqueueOutcome::RandomLoss).collect()
}

fn count_true(lost: impl IntoIterator<Item = bool>) -> usize {
    lost.into_iter().filter(|&lost| lost).count()
}

#[test]
fn a_burst_leaves_at_the_rate_after_the_delay() {
    let mut shaper = shaper_with(|_| ());
    let admissions = [0; 3].map(|at_ns| shaper.enqueue(&MILLISECOND_FRAME, at_ns, 0));
    assert_eq!(admissions, [11, 12, 13].map(|ms| EnqueueOutcome::DueAt(ms * MS)));
}

#[test]
fn an_idle_period_does_not_speed_up_a_later_burst() {
    let mut shaper = shaper_with(|_| ());
    let admissions = [0, 500, 500].map(|ms| shaper.enqueue(&MILLISECOND_FRAME, ms * MS, 0));
    assert_eq!(admissions, [11, 511, 512].map(|ms| EnqueueOutcome::DueAt(ms * MS)));
}

#[test]
fn frames_leave_in_order_and_never_early() {
    let mut shaper = shaper_with(|_| ());
    shaper.enqueue(&[1; 125], 0, 0);
    shaper.enqueue(&[2; 125], 0, 0);
    assert!(shaper.dequeue(11 * MS - 1).is_none());
    assert_eq!(shaper.dequeue(11 * MS).unwrap().bytes, [1; 125]);
    assert!(shaper.dequeue(11 * MS).is_none());
    assert_eq!(shaper.dequeue(12 * MS).unwrap().bytes, [2; 125]);
}

#[test]
fn a_full_queue_drops_arriving_frames_until_a_frame_departs() {
    let mut shaper = shaper_with(|shape| shape.queue_packets = 2);
    let admissions = [0, 0, 0, MS - 1, MS].map(|at_ns| shaper.enqueue(&MILLISECOND_FRAME, at_ns, 0));
    let expected = [
        EnqueueOutcome::DueAt(11 * MS),
        EnqueueOutcome::DueAt(12 * MS),
        EnqueueOutcome::QueueFull,
        EnqueueOutcome::QueueFull,
        EnqueueOutcome::DueAt(13 * MS),
    ];
    assert_eq!(admissions, expected);
}

#[test]
fn frames_in_the_propagation_delay_take_no_place_in_the_queue() {
    let mut shaper = shaper_with(|shape| shape.queue_packets = 1);
    assert!(
        (0..10)
            .all(|ms| shaper.enqueue(&MILLISECOND_FRAME, ms * MS, 0) == EnqueueOutcome::DueAt((ms + 11) * MS))
    );
}

#[test]
fn independent_loss_has_the_rate_asked_for_and_is_uncorrelated() {
    // The tolerances are four standard deviations. The deviation is sqrt(n p (1 - p)) = 95 for the number of
    // losses, and about 34 for the number of consecutive pairs.
    let lost = draw_losses(independent_loss(0.1), 1);
    assert!(count_true(lost.iter().copied()).abs_diff(10_000) < 380);
    assert!(count_true(lost.windows(2).map(|pair| pair[0] && pair[1])).abs_diff(1_000) < 136);
    assert_eq!(count_true(draw_losses(independent_loss(0.0), 1)), 0);
    assert_eq!(count_true(draw_losses(independent_loss(1.0), 1)), 100_000);
}

#[test]
fn loss_follows_from_the_seed() {
    assert_eq!(draw_losses(independent_loss(0.1), 1), draw_losses(independent_loss(0.1), 1));
    let in_both = count_true(
        draw_losses(independent_loss(0.1), 1)
            .into_iter()
            .zip(draw_losses(independent_loss(0.1), 2))
            .map(|(a, b)| a && b),
    );
    assert!(in_both.abs_diff(1_000) < 126);
}

#[test]
fn losses_come_in_runs_of_the_length_that_their_probabilities_give() {
    // These probabilities lose a tenth of 100,000 frames, in runs of 4 on average, which makes 2,500 runs.
    // The tolerances are four standard deviations.
    let lost = draw_losses(
        LossProbabilities { after_delivery: 0.025 / 0.9, after_loss: 0.75, starts_with_loss: true },
        1,
    );
    assert!(lost[0]);
    assert!(count_true(lost.iter().copied()).abs_diff(10_000) < 950);
    assert!(count_true(lost.windows(2).map(|pair| !pair[0] && pair[1])).abs_diff(2_500) < 180);
}

#[test]
fn jitter_moves_a_lone_frame_either_way_and_is_clipped_at_zero() {
    for (jitter_ms, expected_ms) in [(4, [7, 15]), (30, [1, 41])] {
        let mut shaper = shaper_with(|shape| shape.jitter_ns = jitter_ms * MS as i64);
        let mut seen = std::collections::BTreeSet::new();
        for arrival_ns in (0..100).map(|n| n * 100 * MS) {
            let EnqueueOutcome::DueAt(due_ns) = shaper.enqueue(&MILLISECOND_FRAME, arrival_ns, 0) else {
                panic!("dropped")
            };
            seen.insert((due_ns - arrival_ns) / MS);
        }
        assert_eq!(seen, expected_ms.into());
    }
}

/// Generates frames, each as its arrival time and its serialisation delay in milliseconds.
fn random_traffic() -> impl Strategy<Value = Vec<(u64, u64)>> {
    prop::collection::vec((0..4u64, 1..6u64), 1..80).prop_map(|gaps| {
        let arrivals = gaps.into_iter().scan(0, |at_ms, (gap_ms, serialisation_ms)| {
            *at_ms += gap_ms;
            Some((*at_ms, serialisation_ms))
        });
        arrivals.collect()
    })
}

fn enqueue_at_ms(shaper: &mut Shaper, (at_ms, serialisation_ms): (u64, u64)) -> EnqueueOutcome {
    shaper.enqueue(&MILLISECOND_FRAME.repeat(serialisation_ms as usize), at_ms * MS, 0)
}

/// Simulates the tests' link independently of `Shaper`: each millisecond, it admits frames and
/// sends for 1 ms.
fn simulate_tick_by_tick(frames: &[(u64, u64)], queue_packets: usize) -> Vec<EnqueueOutcome> {
    let mut admissions = vec![EnqueueOutcome::QueueFull; frames.len()];
    let mut queue = VecDeque::new();
    for now_ms in 0..1_000 {
        for (index, &(at_ms, serialisation_ms)) in frames.iter().enumerate() {
            if at_ms + 10 == now_ms && queue.len() < queue_packets {
                queue.push_back((index, serialisation_ms));
            }
        }
        if let Some((index, left_ms)) = queue.front_mut() {
            *left_ms -= 1;
            if *left_ms == 0 {
                admissions[*index] = EnqueueOutcome::DueAt((now_ms + 1) * MS);
                queue.pop_front();
            }
        }
    }
    admissions
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn drops_and_departures_match_a_queue_simulated_tick_by_tick(
        frames in random_traffic(), queue in 1..12usize
    ) {
        let mut shaper = shaper_with(|shape| shape.queue_packets = queue);
        let admissions: Vec<_> = frames.iter().map(|&frame| enqueue_at_ms(&mut shaper, frame)).collect();
        prop_assert_eq!(admissions, simulate_tick_by_tick(&frames, queue));
    }

    #[test]
    fn no_later_frame_is_due_before_the_least_next_delay_has_passed(frames in random_traffic(), seed: u64) {
        let mut shaper = shaper_with(|shape| {
            (shape.jitter_ns, shape.seed, shape.loss) = (8 * MS as i64, seed, independent_loss(0.3));
        });
        let mut earliest_ns = 0;
        for (at_ms, _) in frames {
            earliest_ns = earliest_ns.max(at_ms * MS + shaper.least_next_delay_ns());
            if let EnqueueOutcome::DueAt(due_ns) = shaper.enqueue(&[], at_ms * MS, 0) {
                prop_assert!(due_ns >= earliest_ns);
            }
        }
    }

    #[test]
    fn jitter_neither_reorders_nor_exceeds_the_rate(
        frames in random_traffic(), jitter_ms in 0..30i64, seed: u64
    ) {
        let mut shaper = shaper_with(|shape| {
            (shape.jitter_ns, shape.seed, shape.queue_packets) = (jitter_ms * MS as i64, seed, 8);
        });
        let mut last_ns = 0;
        for (at_ms, serialisation_ms) in frames {
            if let EnqueueOutcome::DueAt(due_ns) = enqueue_at_ms(&mut shaper, (at_ms, serialisation_ms)) {
                prop_assert!(due_ns >= last_ns.max(at_ms * MS) + serialisation_ms * MS);
                last_ns = due_ns;
            }
        }
    }

    #[test]
    fn dequeuing_late_changes_no_drop_and_no_departure_time(
        frames in random_traffic(), queue in 1..12usize, seed: u64
    ) {
        let edit = |shape: &mut LinkShape| {
            (shape.queue_packets, shape.jitter_ns) = (queue, 12 * MS as i64);
            (shape.loss, shape.seed) = (independent_loss(0.1), seed);
        };
        let (mut prompt, mut stalled) = (shaper_with(edit), shaper_with(edit));
        for frame in frames {
            while prompt.dequeue(frame.0 * MS).is_some() {}
            prop_assert_eq!(enqueue_at_ms(&mut prompt, frame), enqueue_at_ms(&mut stalled, frame));
        }
    }
}
