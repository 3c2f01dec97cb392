//! Generates the sample gRPC services with protox, so that no `protoc` need be installed.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files = ["route_guide.proto", "greeter.proto"];
    for file in files {
        println!("cargo::rerun-if-changed=../proto/{file}");
    }
    tonic_prost_build::compile_fds(protox::compile(files, ["../proto"])?)?;
    Ok(())
}
