//! Times the two sides of a contest in turns, and takes medians.

use std::time::{Duration, Instant};

use anyhow::Result;
use warpkit::{Event, Stream};

use super::{Bench, Call, Clock, Contest};

/// Short calls are batched until a sample takes about this long.
const SAMPLE: Duration = Duration::from_millis(1);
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

/// How one side is sampled.
struct Pace {
    batch: u32,
    /// Copies that keep the device busy while the host enqueues a batch.
    stalls: u32,
    sample: Duration,
}

enum Sample {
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
            let mut copy = bench.copy_baseline(STALL_BYTES)?.call;
            copy()?;
            let (_, time) = timer.trial(&mut copy, 4)?;
            timer.stall = Some((copy, time));
        }
        Ok(timer)
    }

    /// Alternates the sides for about `budget`, and for three rounds at least.
    pub fn race(&mut self, contest: &mut Contest, budget: Duration) -> Result<Times> {
        let clock = contest.clock;
        let baseline = contest.baseline.as_mut().map(|baseline| &mut baseline.call);
        let mut sides = Vec::new();
        for call in [&mut contest.ours].into_iter().chain(baseline) {
            sides.push((self.pace(call, clock)?, call, Vec::new()));
        }
        let round: Duration = sides.iter().map(|(pace, ..)| pace.sample).sum();
        let rounds = (budget.div_duration_f64(round) as usize).clamp(3, 1000) | 1;
        // Nothing waits between samples, so the device never runs dry.
        self.stall(1)?;
        for _ in 0..rounds {
            for (pace, call, samples) in &mut sides {
                samples.push(self.sample(call, clock, pace)?);
            }
        }
        self.stream.synchronize()?;
        let mut medians = Vec::new();
        for (pace, _, samples) in sides {
            let mut times = samples.iter().map(elapsed).collect::<Result<Vec<_>>>()?;
            times.sort_unstable();
            medians.push(times[rounds / 2] / pace.batch);
        }
        Ok(Times {
            ours: medians[0],
            baseline: medians.get(1).copied(),
        })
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
        if clock == Clock::Wall {
            return Ok(Pace {
                batch: 1,
                stalls: 0,
                sample: host,
            });
        }
        if device < SAMPLE {
            self.stall(2)?;
            (host, device) = self.trial(call, 8)?;
        }
        let batch = (SAMPLE.div_duration_f64(device) as u32).clamp(1, MAX_BATCH);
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
            sample: head_start + batch * device.max(host),
        })
    }

    fn sample(&mut self, call: &mut Call, clock: Clock, pace: &Pace) -> Result<Sample> {
        if clock != Clock::Device {
            self.stream.synchronize()?;
            return Ok(Sample::Done(on_host(call, pace.batch)?));
        }
        if pace.stalls > 0 {
            self.stall(pace.stalls)?;
            // Refills the cache that the stall emptied.
            call()?;
        }
        let start = self.stream.record()?;
        on_host(call, pace.batch)?;
        Ok(Sample::Pending(start, self.stream.record()?))
    }

    fn stall(&mut self, count: u32) -> Result<()> {
        if let Some((copy, _)) = &mut self.stall {
            on_host(copy, count)?;
        }
        Ok(())
    }
}

fn on_host(call: &mut Call, count: u32) -> Result<Duration> {
    let start = Instant::now();
    (0..count).try_for_each(|_| call())?;
    Ok(start.elapsed())
}

fn elapsed(sample: &Sample) -> Result<Duration> {
    match sample {
        Sample::Pending(start, end) => Ok(end.elapsed_since(start)?),
        Sample::Done(time) => Ok(*time),
    }
}
