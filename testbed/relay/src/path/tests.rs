use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

pub const MS: u64 = 1_000_000;
/// Takes 1 ms on the wire of `path`.
pub const FRAME: [u8; 125] = [0; 125];

pub fn independent(chance: f64) -> Loss {
    Loss { after_delivery: chance, after_loss: chance, starts_with_loss: chance == 1.0 }
}

/// 10 ms and 1 Mbit/s, and whatever `change` makes of that. Its jitter is all of `jitter_ns`, either way.
pub fn path(change: impl FnOnce(&mut Shape)) -> Path {
    let mut shape = Shape {
        delay_ns: 10 * MS,
        jitter_ns: 0,
        jitter_distribution: String::new(),
        rate_bps: NonZeroU64::new(1_000_000).unwrap(),
        loss: independent(0.0),
        queue_packets: usize::MAX,
        seed: 1,
    };
    change(&mut shape);
    Path::new(shape, [-8192, 8192].into())
}

fn losses(loss: Loss, seed: u64) -> Vec<bool> {
    let mut path = path(|s| (s.loss, s.seed) = (loss, seed));
    (0..100_000).map(|_| path.offer(&[], 0, 0) == Fate::Lost).collect()
}

fn count(lost: impl IntoIterator<Item = bool>) -> usize {
    lost.into_iter().filter(|&lost| lost).count()
}

#[test]
fn a_burst_leaves_at_the_rate_after_the_delay() {
    let mut path = path(|_| ());
    let fates = [0; 3].map(|at| path.offer(&FRAME, at, 0));
    assert_eq!(fates, [11, 12, 13].map(|ms| Fate::Due(ms * MS)));
}

#[test]
fn an_idle_wire_earns_no_credit() {
    let mut path = path(|_| ());
    let fates = [0, 500, 500].map(|ms| path.offer(&FRAME, ms * MS, 0));
    assert_eq!(fates, [11, 511, 512].map(|ms| Fate::Due(ms * MS)));
}

#[test]
fn frames_leave_in_order_and_never_early() {
    let mut path = path(|_| ());
    path.offer(&[1; 125], 0, 0);
    path.offer(&[2; 125], 0, 0);
    assert!(path.take_due(11 * MS - 1).is_none());
    assert_eq!(path.take_due(11 * MS).unwrap().bytes, [1; 125]);
    assert!(path.take_due(11 * MS).is_none());
    assert_eq!(path.take_due(12 * MS).unwrap().bytes, [2; 125]);
}

#[test]
fn a_full_queue_drops_the_newcomer_until_the_wire_frees_a_place() {
    let mut path = path(|s| s.queue_packets = 2);
    let fates = [0, 0, 0, MS - 1, MS].map(|at| path.offer(&FRAME, at, 0));
    let expected =
        [Fate::Due(11 * MS), Fate::Due(12 * MS), Fate::QueueFull, Fate::QueueFull, Fate::Due(13 * MS)];
    assert_eq!(fates, expected);
}

#[test]
fn frames_in_flight_take_no_place_in_the_queue() {
    let mut path = path(|s| s.queue_packets = 1);
    assert!((0..10).all(|ms| path.offer(&FRAME, ms * MS, 0) == Fate::Due((ms + 11) * MS)));
}

#[test]
fn loss_has_the_rate_asked_for_and_no_memory() {
    // The bounds are four standard deviations: sqrt(n p (1 - p)) is 95, and about 34 for the pairs.
    let lost = losses(independent(0.1), 1);
    assert!(count(lost.iter().copied()).abs_diff(10_000) < 380);
    assert!(count(lost.windows(2).map(|pair| pair[0] && pair[1])).abs_diff(1_000) < 136);
    assert_eq!(count(losses(independent(0.0), 1)), 0);
    assert_eq!(count(losses(independent(1.0), 1)), 100_000);
}

#[test]
fn loss_follows_from_the_seed() {
    assert_eq!(losses(independent(0.1), 1), losses(independent(0.1), 1));
    let in_both =
        count(losses(independent(0.1), 1).into_iter().zip(losses(independent(0.1), 2)).map(|(a, b)| a && b));
    assert!(in_both.abs_diff(1_000) < 126);
}

#[test]
fn losses_come_in_runs_of_the_length_that_their_chances_give() {
    // A tenth of the frames, in runs of 4: 2,500 runs. The bounds are four standard deviations.
    let lost = losses(Loss { after_delivery: 0.025 / 0.9, after_loss: 0.75, starts_with_loss: true }, 1);
    assert!(lost[0]);
    assert!(count(lost.iter().copied()).abs_diff(10_000) < 950);
    assert!(count(lost.windows(2).map(|pair| !pair[0] && pair[1])).abs_diff(2_500) < 180);
}

#[test]
fn jitter_moves_a_lone_frame_either_way_and_is_clipped_at_zero() {
    for (jitter_ms, expected_ms) in [(4, [7, 15]), (30, [1, 41])] {
        let mut path = path(|s| s.jitter_ns = jitter_ms * MS as i64);
        let mut seen = std::collections::BTreeSet::new();
        for arrival_ns in (0..100).map(|n| n * 100 * MS) {
            let Fate::Due(due_ns) = path.offer(&FRAME, arrival_ns, 0) else { panic!("dropped") };
            seen.insert((due_ns - arrival_ns) / MS);
        }
        assert_eq!(seen, expected_ms.into());
    }
}

/// Arrival times in ms, each with a size in ms on the wire.
fn traffic() -> impl Strategy<Value = Vec<(u64, u64)>> {
    prop::collection::vec((0..4u64, 1..6u64), 1..80).prop_map(|gaps| {
        let arrivals = gaps.into_iter().scan(0, |at_ms, (gap_ms, wire_ms)| {
            *at_ms += gap_ms;
            Some((*at_ms, wire_ms))
        });
        arrivals.collect()
    })
}

fn offer(path: &mut Path, (at_ms, wire_ms): (u64, u64)) -> Fate {
    path.offer(&FRAME.repeat(wire_ms as usize), at_ms * MS, 0)
}

/// The same link as a machine that ticks: each millisecond it admits frames, and sends for 1 ms.
fn ticked(frames: &[(u64, u64)], queue_packets: usize) -> Vec<Fate> {
    let mut fates = vec![Fate::QueueFull; frames.len()];
    let mut queue = VecDeque::new();
    for now_ms in 0..1_000 {
        for (index, &(at_ms, wire_ms)) in frames.iter().enumerate() {
            if at_ms + 10 == now_ms && queue.len() < queue_packets {
                queue.push_back((index, wire_ms));
            }
        }
        if let Some((index, left_ms)) = queue.front_mut() {
            *left_ms -= 1;
            if *left_ms == 0 {
                fates[*index] = Fate::Due((now_ms + 1) * MS);
                queue.pop_front();
            }
        }
    }
    fates
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_fate_is_that_of_a_queue_simulated_tick_by_tick(frames in traffic(), queue in 1..12usize) {
        let mut path = path(|s| s.queue_packets = queue);
        let fates: Vec<_> = frames.iter().map(|&frame| offer(&mut path, frame)).collect();
        prop_assert_eq!(fates, ticked(&frames, queue));
    }

    #[test]
    fn jitter_neither_reorders_nor_beats_the_wire(frames in traffic(), jitter_ms in 0..30i64, seed: u64) {
        let mut path = path(|s| (s.jitter_ns, s.seed, s.queue_packets) = (jitter_ms * MS as i64, seed, 8));
        let mut last_ns = 0;
        for (at_ms, wire_ms) in frames {
            if let Fate::Due(due_ns) = offer(&mut path, (at_ms, wire_ms)) {
                prop_assert!(due_ns >= last_ns.max(at_ms * MS) + wire_ms * MS);
                last_ns = due_ns;
            }
        }
    }

    #[test]
    fn when_frames_are_taken_changes_no_fate(frames in traffic(), queue in 1..12usize, seed: u64) {
        let change = |s: &mut Shape| {
            (s.queue_packets, s.jitter_ns, s.loss, s.seed) = (queue, 12 * MS as i64, independent(0.1), seed);
        };
        let (mut prompt, mut stalled) = (path(change), path(change));
        for frame in frames {
            while prompt.take_due(frame.0 * MS).is_some() {}
            prop_assert_eq!(offer(&mut prompt, frame), offer(&mut stalled, frame));
        }
    }
}
