import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { Duration, Stack, aws_ec2 as ec2, aws_eks as v1, aws_eks_v2 as v2, aws_iam as iam } from 'aws-cdk-lib';
import { type EksGateProps, GateAccess } from 'cdk-eks-gate';
import { FUNCTION, ROLE_ARN, gate, importV1, newStack } from './plain-gate';
import { synth, v1Cluster, v2Cluster } from './support';

describe('the network', () => {
  const privateClusters = {
    'aws-eks': (stack: Stack, vpc: ec2.IVpc) => v1Cluster(stack, { vpc, endpointAccess: v1.EndpointAccess.PRIVATE }),
    'aws-eks-v2': (stack: Stack, vpc: ec2.IVpc) => v2Cluster(stack, { vpc, endpointAccess: v2.EndpointAccess.PRIVATE }),
  };
  for (const [name, create] of Object.entries(privateClusters)) {
    it(`is kubectl's, and outlasts the function (${name})`, () => {
      const stack = newStack();
      const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 2 });
      gate(stack, create(stack, vpc));
      new ec2.GatewayVpcEndpoint(stack, 'S3', { vpc, service: ec2.GatewayVpcEndpointAwsService.S3 });
      const sts = new ec2.InterfaceVpcEndpoint(stack, 'Sts', { vpc, service: ec2.InterfaceVpcEndpointAwsService.STS });
      sts.connections.allowDefaultPortFrom(ec2.SecurityGroup.fromSecurityGroupId(stack, 'Peer', 'sg-1'));
      const { routeTableId } = vpc.privateSubnets[0].routeTable;
      new ec2.CfnRoute(stack, 'Transit', {
        routeTableId,
        destinationCidrBlock: '10.1.0.0/16',
        transitGatewayId: 'tgw-1',
      });

      const t = synth(stack);
      const { SubnetIds, SecurityGroupIds } = t.props(FUNCTION).VpcConfig;
      assert.deepEqual(SubnetIds, stack.resolve(vpc.privateSubnets.map((subnet) => subnet.subnetId)));
      assert.deepEqual(
        SecurityGroupIds.map((it: any) => it['Fn::GetAtt'][1]),
        ['ClusterSecurityGroupId'],
      );
      const paths = ['Route', 'NatGateway', 'VPCEndpoint', 'SecurityGroupIngress', 'SubnetRouteTableAssociation'];
      for (const ids of paths.map((type) => t.ofType(`AWS::EC2::${type}`))) {
        assert(ids.length > 0);
        assert.deepEqual(
          ids.filter((id) => !t.waitsFor(FUNCTION, id)),
          [],
        );
      }
      assert.match(JSON.stringify(t.props(t.props(FUNCTION).Role['Fn::GetAtt'][0])), /AWSLambdaVPCAccessExecutionRole/);
    });
  }

  it("is an imported cluster's kubectl's, or what is passed, or none", () => {
    const vpcConfig = (props: (stack: Stack, vpc: ec2.IVpc) => Partial<EksGateProps>) => {
      const stack = newStack();
      const vpc = ec2.Vpc.fromVpcAttributes(stack, 'Vpc', {
        vpcId: 'vpc-1',
        availabilityZones: ['a'],
        privateSubnetIds: ['subnet-2'],
      });
      const cluster = importV1(stack, { vpc, kubectlPrivateSubnetIds: ['subnet-1'], kubectlSecurityGroupId: 'sg-1' });
      gate(stack, cluster, { access: GateAccess.ACCESS_ENTRY, ...props(stack, vpc) });
      return synth(stack).props(FUNCTION).VpcConfig;
    };
    assert.deepEqual(
      vpcConfig(() => ({})),
      { SubnetIds: ['subnet-1'], SecurityGroupIds: ['sg-1'] },
    );
    const own = vpcConfig((stack, vpc) => ({
      vpcSubnets: { subnets: vpc.privateSubnets },
      securityGroups: [ec2.SecurityGroup.fromSecurityGroupId(stack, 'Own', 'sg-2')],
    }));
    assert.deepEqual(own, { SubnetIds: ['subnet-2'], SecurityGroupIds: ['sg-2'] });
    assert.equal(
      vpcConfig(() => ({ placeInVpc: false })),
      undefined,
    );
  });

  it('needs the endpoints of STS and Lambda only to assume a role and to wait long', () => {
    const stack = newStack();
    const subnetType = ec2.SubnetType.PRIVATE_ISOLATED;
    const vpc = new ec2.Vpc(stack, 'Vpc', { subnetConfiguration: [{ name: 'Isolated', subnetType }] });
    const assumeRole = iam.Role.fromRoleArn(stack, 'Role', ROLE_ARN);
    gate(stack, v2Cluster(stack, { vpc, vpcSubnets: [{ subnetType }] }), { assumeRole, timeout: Duration.minutes(20) });
    assert.match(synth(stack).warnings.join(), /s3 or eks or cloudformation or sts or lambda\./);
  });

  it('draws a warning when isolated subnets lack an endpoint', () => {
    const stack = newStack();
    const subnetType = ec2.SubnetType.PRIVATE_ISOLATED;
    const vpc = new ec2.Vpc(stack, 'Vpc', { subnetConfiguration: [{ name: 'Isolated', subnetType }] });
    vpc.addInterfaceEndpoint('Eks', { service: ec2.InterfaceVpcEndpointAwsService.EKS });
    gate(stack, v2Cluster(stack, { vpc, vpcSubnets: [{ subnetType }] }));
    assert.match(synth(stack).warnings.join(), /no endpoint for s3 or cloudformation or sts\./);
  });
});
