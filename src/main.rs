fn main() -> std::process::ExitCode {
    chancery::run()
}
