//! Times the two sides of a contest in turns, and takes medians.

use std::time::{Duration, Instant};

use anyhow::Result;
use warpkit::{Event, Stream};

use super::{Bench, Call, Clock, Contest};

/// Short calls are batched until a turn takes about this long.
const TURN: Duration = Duration::from_millis(1);
/// How long one side runs alone under [`Clock::Sustained`], and the end of that which counts.
const SUSTAINED_TURN: Duration = Duration::from_secs(2);
const SUSTAINED_COUNTED: Duration = Duration::from_secs(1);
/// The batches that a sustained turn keeps enqueued, so that the device never waits for the host.
const BATCHES_AHEAD: usize = 4;
/// Few enough calls to fit the driver's queue.
const MAX_BATCH: u32 = 50;
const MAX_STALL: Duration = Duration::from_millis(4);
const STALL_BYTES: usize = 512 << 20;

/// Median times of one call.
#[derive(Clone, Copy, Debug)]
pub struct Times {
    /// warpkit's.
    pub ours: Duration,
    /// The baseline's, if there is one.
    pub baseline: Option<Duration>,
}

/// How one side takes its turns.
struct Pace {
    batch: u32,
    /// Copies that keep the device busy while the host enqueues a batch.
    stalls: u32,
    /// About how long a turn takes.
    turn: Duration,
}

/// The time of one batch, as a turn found it.
enum Measurement {
    /// The events around a batch that may still be running.
    Pending(Event, Event),
    Done(Duration),
}

/// Measures calls on a device's stream.
pub struct Timer {
    stream: Stream,
    /// A call that occupies a GPU, and for how long.
    stall: Option<(Call, Duration)>,
}

impl Timer {
    /// Sets aside what timing on `bench` needs.
    pub fn new(bench: &Bench) -> Result<Self> {
        let stream = bench.device().stream().clone();
        let mut timer = Self {
            stream,
            stall: None,
        };
        if bench.driver.is_some() {
            let mut copy = bench.copy(STALL_BYTES)?;
            copy()?;
            let (_, time) = timer.trial(&mut copy, 4)?;
            timer.stall = Some((copy, time));
        }
        Ok(timer)
    }

    /// Alternates the sides for about `budget`, and for three rounds at least.
    pub fn race(&mut self, contest: &mut Contest, budget: Duration) -> Result<Times> {
        let calls = [&mut contest.ours]
            .into_iter()
            .chain(contest.baseline.call());
        let medians = self.race_all(calls, contest.clock, budget)?;
        Ok(Times {
            ours: medians[0],
            baseline: medians.get(1).copied(),
        })
    }

    /// As [`race`](Self::race) for any number of sides, and gives the time of each.
    pub fn race_all<'a>(
        &mut self,
        calls: impl Iterator<Item = &'a mut Call>,
        clock: Clock,
        budget: Duration,
    ) -> Result<Vec<Duration>> {
        let mut sides = Vec::new();
        for call in calls {
            sides.push((self.pace(call, clock)?, call, Vec::new()));
        }
        let round: Duration = sides.iter().map(|(pace, ..)| pace.turn).sum();
        let rounds = (budget.div_duration_f64(round) as usize).clamp(3, 1000) | 1;
        // The host does not wait between short turns, so the device is never idle.
        self.stall(1)?;
        for _ in 0..rounds {
            for (pace, call, measurements) in &mut sides {
                measurements.push(self.turn(call, clock, pace)?);
            }
        }
        self.stream.synchronize()?;
        let mut medians = Vec::new();
        for (pace, _, measurements) in sides {
            let mut times = measurements
                .iter()
                .map(elapsed)
                .collect::<Result<Vec<_>>>()?;
            times.sort_unstable();
            medians.push(times[rounds / 2] / pace.batch);
        }
        Ok(medians)
    }

    /// The device's time for `count` calls.
    pub fn total(&mut self, call: &mut Call, count: u64) -> Result<Duration> {
        let mut total = Duration::ZERO;
        for done in (0..count).step_by(MAX_BATCH as usize) {
            let batch = (count - done).min(MAX_BATCH.into()) as u32;
            self.stall(batch.div_ceil(8))?;
            total += self.trial(call, batch)?.1 * batch;
        }
        Ok(total)
    }

    /// The host's and the device's time for one of `count` calls.
    fn trial(&self, call: &mut Call, count: u32) -> Result<(Duration, Duration)> {
        let start = self.stream.record()?;
        let host = on_host(call, count)?;
        let end = self.stream.record()?;
        self.stream.synchronize()?;
        Ok((host / count, end.elapsed_since(&start)? / count))
    }

    fn pace(&mut self, call: &mut Call, clock: Clock) -> Result<Pace> {
        let (mut host, mut device) = self.trial(call, 1)?;
        if matches!(clock, Clock::Wall | Clock::Reported(_)) {
            return Ok(Pace {
                batch: 1,
                stalls: 0,
                turn: host,
            });
        }
        if device < TURN {
            self.stall(2)?;
            (host, device) = self.trial(call, 8)?;
        }
        let batch = (TURN.div_duration_f64(device) as u32).clamp(1, MAX_BATCH);
        // Where the host barely keeps ahead, it needs a head start for its calls and two events.
        let head_start = match clock {
            Clock::Device if 3 * host > device => (2 * (batch + 3) * host).min(MAX_STALL),
            _ => Duration::ZERO,
        };
        let stalls = self.stall.as_ref().map_or(0, |(_, time)| {
            head_start.div_duration_f64(*time).ceil() as u32
        });
        Ok(Pace {
            batch,
            stalls,
            turn: match clock {
                Clock::Sustained => SUSTAINED_TURN,
                _ => head_start + batch * device.max(host),
            },
        })
    }

    fn turn(&mut self, call: &mut Call, clock: Clock, pace: &Pace) -> Result<Measurement> {
        match clock {
            Clock::Device => self.short_turn(call, pace),
            Clock::Sustained => self.sustained_turn(call, pace).map(Measurement::Done),
            Clock::Reported(run) => run().map(Measurement::Done),
            Clock::Wall | Clock::Enqueue => {
                self.stream.synchronize()?;
                on_host(call, pace.batch).map(Measurement::Done)
            }
        }
    }

    fn short_turn(&mut self, call: &mut Call, pace: &Pace) -> Result<Measurement> {
        if pace.stalls > 0 {
            self.stall(pace.stalls)?;
            // Refills the cache that the stall emptied.
            call()?;
        }
        let start = self.stream.record()?;
        on_host(call, pace.batch)?;
        Ok(Measurement::Pending(start, self.stream.record()?))
    }

    /// Runs batches back to back for [`SUSTAINED_TURN`], and gives the mean time of the last ones.
    fn sustained_turn(&self, call: &mut Call, pace: &Pace) -> Result<Duration> {
        let start = self.stream.record()?;
        let mut events = Vec::new();
        loop {
            on_host(call, pace.batch)?;
            events.push(self.stream.record()?);
            if let Some(oldest) = events.iter().nth_back(BATCHES_AHEAD) {
                oldest.synchronize()?;
                if oldest.elapsed_since(&start)? >= SUSTAINED_TURN {
                    break;
                }
            }
        }
        self.stream.synchronize()?;
        let ends = events.iter().map(|event| event.elapsed_since(&start));
        Ok(mean_of_last(
            &ends.collect::<Result<Vec<_>, _>>()?,
            SUSTAINED_COUNTED,
        ))
    }

    fn stall(&mut self, count: u32) -> Result<()> {
        if let Some((copy, _)) = &mut self.stall {
            on_host(copy, count)?;
        }
        Ok(())
    }
}

/// The mean time of the fewest last batches that cover `span`, given when each batch ended.
fn mean_of_last(ends: &[Duration], span: Duration) -> Duration {
    let end = ends.last().copied().unwrap_or_default();
    let skipped = ends.partition_point(|&earlier| earlier + span <= end);
    let start = ends[..skipped].last().copied().unwrap_or_default();
    (end - start) / (ends.len() - skipped).max(1) as u32
}

fn on_host(call: &mut Call, count: u32) -> Result<Duration> {
    let start = Instant::now();
    (0..count).try_for_each(|_| call())?;
    Ok(start.elapsed())
}

fn elapsed(measurement: &Measurement) -> Result<Duration> {
    match measurement {
        Measurement::Pending(start, end) => Ok(end.elapsed_since(start)?),
        Measurement::Done(time) => Ok(*time),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::Baseline;

    #[test]
    fn only_the_end_of_a_sustained_turn_counts() {
        // Four batches of 250 ms, and then, at a lower clock rate, three of 400 ms.
        let ends = [250, 500, 750, 1000, 1400, 1800, 2200].map(Duration::from_millis);
        let mean = |span| mean_of_last(&ends, Duration::from_millis(span)).as_millis();
        assert_eq!(
            [mean(1), mean(1000), mean(1300), mean(9000)],
            [400, 400, 362, 314]
        );
    }

    #[test]
    fn a_case_with_only_a_time_has_no_ratio() -> Result<()> {
        let bench = Bench::open()?;
        let mut contest = bench.prepare("add/f32/64")?;
        contest.baseline = Baseline::TimeOnly;
        let times = Timer::new(&bench)?.race(&mut contest, Duration::ZERO)?;
        assert_eq!((contest.baseline.name(), times.baseline), ("ms", None));
        Ok(())
    }
}
