//! Runs the program built from `benches/cub.cu` on the same keys.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
};

use crate::{Args, Output, workload::Workload};

pub struct Cub {
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl Cub {
    pub fn start(program: &Path) -> Self {
        let mut process =
            (Command::new(program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn())
                .expect("the program built from benches/cub.cu");
        let replies = BufReader::new(process.stdout.take().unwrap());
        Self { process, replies }
    }

    /// The name and microseconds of each CUB sort that can do the job.
    pub fn time(&mut self, args: &Args, workload: &Workload) -> Vec<(String, f64)> {
        let path = std::env::temp_dir().join(format!("gpu_sort_keys_{}", std::process::id()));
        std::fs::write(&path, bytemuck::cast_slice(&workload.frames.concat())).unwrap();
        let (frames, count) = (workload.frames.len(), workload.frames[0].len());
        let has_values = u32::from(args.output != Output::Keys);
        let requests = self.process.stdin.as_mut().unwrap();
        writeln!(requests, "{frames} {count} {} {has_values} {}", args.bits, path.display())
            .unwrap();
        let mut reply = String::new();
        self.replies.read_line(&mut reply).unwrap();
        std::fs::remove_file(path).unwrap();
        assert!(!reply.is_empty(), "the CUB program failed");
        let timing = |word: &str| {
            word.split_once('=').map(|(name, time)| (name.to_owned(), time.parse().unwrap()))
        };
        reply.split_whitespace().filter_map(timing).collect()
    }
}
